// The inputs of one message or layout. Each writes straight into the object that it was drawn from.
import { $, make, setup } from "./dom.js";

let editors = new Map();
let focused = null;

function codeField(field, write) {
  const box = make("div", { className: "code" });
  const editor = ace.edit(box, {
    mode: "ace/mode/twig",
    useWorker: false,
    value: field.holder[field.name] ?? "",
    readOnly: !setup.mayChange,
    minLines: field.lines ?? 1,
    maxLines: 28,
    showGutter: Boolean(field.lines),
    showFoldWidgets: false,
    showPrintMargin: false,
    highlightActiveLine: false,
    highlightGutterLine: false,
    behavioursEnabled: false,
    displayIndentGuides: false,
    indentedSoftWrap: false,
    wrap: true,
    fontSize: 13,
    tabSize: 2,
    newLineMode: "unix",
    textInputAriaLabel: field.label,
  });
  editor.renderer.setScrollMargin(8, 8);
  editor.renderer.setPadding(10);
  // Tab must move on to the next field, and Ace's settings menu is not for editors.
  editor.commands.removeCommands(["indent", "outdent", "showSettingsMenu", "openCommandPalette"]);
  editor.navigateFileEnd();
  editor.on("change", () => write(editor.getValue()));
  editor.on("focus", () => (focused = editor));
  editors.set(field.path.join("/"), editor);
  if (field.lines) focused = editor;
  return box;
}

function plainField(field, write) {
  const options = Object.entries(field.choices ?? {}).map(([value, name]) => make("option", { value }, name));
  const input = make(field.choices ? "select" : "input", { ariaLabel: field.label }, ...options);
  if (field.hint) input.placeholder = field.hint;
  input.value = field.holder[field.name] ?? "";
  input.disabled = !setup.mayChange;
  input.oninput = () => write(input.value);
  return input;
}

export function drawFields(fields, onChange) {
  editors.forEach((editor) => editor.destroy());
  editors = new Map();
  focused = null;
  const drawn = fields.map((field) => {
    const write = (value) => {
      if (value || field.keepEmpty) field.holder[field.name] = value;
      else delete field.holder[field.name];
      onChange();
    };
    const plain = field.choices || field.hint;
    const input = (plain ? plainField : codeField)(field, write);
    const row = make("div", { className: plain ? "field half" : "field" }, make("span", {}, field.label), input);
    row.dataset.field = field.path.join("/");
    return row;
  });
  $("#fields").replaceChildren(...drawn);
  editors.forEach((editor) => editor.resize(true));
}

/** The server counts lines from the first that is not blank. */
const rowOf = (editor, line) => (line ?? 1) - 1 + editor.getValue().match(/^\s*/)[0].split("\n").length - 1;

export function lineOf(problem) {
  const editor = editors.get(problem.path.join("/"));
  return problem.line && editor ? rowOf(editor, problem.line) + 1 : problem.line;
}

export function markProblems(problems) {
  for (const row of document.querySelectorAll("[data-field]")) {
    const own = problems.filter((problem) => problem.path.join("/") === row.dataset.field);
    const editor = editors.get(row.dataset.field);
    row.classList.toggle("faulty", own.length > 0);
    editor?.session.setAnnotations(
      own.filter(({ line }) => line).map(({ line, message }) => ({ row: rowOf(editor, line), text: message, type: "error" })),
    );
  }
}

export function goTo(problem) {
  const editor = editors.get(problem.path.join("/"));
  if (!editor) return;
  editor.gotoLine(rowOf(editor, problem.line) + 1, 0, false);
  if (problem.line) editor.selection.selectLineEnd();
  editor.focus();
  editor.container.scrollIntoView({ block: "nearest" });
}

$("#variables").onclick = (event) => {
  const name = event.target.closest("[data-variable]")?.dataset.variable;
  if (!name || !focused) return;
  focused.insert(`{{ ${name} }}`);
  focused.focus();
};
