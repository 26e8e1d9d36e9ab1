// What the editors of templates and layouts share: the text, previewing it, saving it and hearing the answer.
import { $, button, make, setup } from "./dom.js";
import { goTo, lineOf, markProblems } from "./fields.js";
import { showPreview } from "./preview.js";
import { call } from "./server.js";

const sorted = (_, value) =>
  value?.constructor === Object ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;

export const same = (a, b) => JSON.stringify(a, sorted) === JSON.stringify(b, sorted);

/** A subclass draws the fields and says what to preview. */
export class Workbench {
  state = setup.state;
  text = structuredClone(setup.state.text);
  saved = structuredClone(setup.state.text);
  problems = setup.problems;
  #busy = false;
  #previewing = false;
  #timer;

  start() {
    const on = (id, handler) => $(id)?.addEventListener("click", handler);
    on("#save", () => this.#submit("save"));
    on("#publish", () => this.#submit("publish"));
    on("#revert", () => {
      if (confirm("Replace the text in the editor with the live text? The saved draft changes only when you save.")) {
        this.text = structuredClone(this.state.liveText);
        this.redraw();
      }
    });
    $("#sample").onchange = () => this.#preview();
    addEventListener("beforeunload", (event) => this.dirty && event.preventDefault());
    addEventListener("keydown", (event) => {
      if ((event.ctrlKey || event.metaKey) && event.key === "s" && setup.mayChange) {
        event.preventDefault();
        this.#submit("save");
      }
    });
    if (this.problems.length) this.#tell("warning", "This draft cannot be published yet.", this.problems);
    this.redraw();
  }

  get dirty() {
    return !same(this.text, this.saved);
  }

  /** After anything but typing. */
  redraw() {
    this.drawFields();
    this.drawStatus();
    $("#faults").replaceChildren();
    showPreview(null);
    this.#preview();
  }

  typed = () => {
    this.drawStatus();
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#preview(), 250);
  };

  drawStatus() {
    $("#status").textContent = this.state.status;
    $("#status").className = `mark ${this.state.unpublished ? "outdated" : "live"}`;
    $("#unsaved").hidden = !this.dirty;
    if (setup.mayChange) $("#revert").hidden = !this.state.liveText || same(this.text, this.state.liveText);
  }

  /** Bring the field at this path on screen. */
  reveal() {}

  /** What else a save sends, and what to do once it is stored. */
  extras() {
    return {};
  }

  stored() {}

  /** One request at a time; if the text moved on meanwhile, its answer is dropped and it is asked again. */
  async #preview() {
    const asked = structuredClone(this.previewRequest());
    if (this.#previewing || !asked) return;
    this.#previewing = true;
    const answer = await call("preview", asked);
    this.#previewing = false;
    if (!same(asked, this.previewRequest())) return this.#preview();
    showPreview(answer);
    markProblems(answer.problems);
    $("#faults").replaceChildren(answer.problems.length ? make("div", { className: "notice error" }, this.#list(answer.problems)) : "");
  }

  async #submit(action) {
    if (this.#busy) return;
    this.#busy = true;
    $(`#${action}`).ariaBusy = true;
    const [sent, extras] = [structuredClone(this.text), this.extras()];
    const answer = await call(action, { text: sent, base: this.state.text, ...extras });
    this.#busy = false;
    $(`#${action}`).ariaBusy = false;
    if (answer.overtaken) return this.#overtaken(answer, sent);
    if (answer.state) {
      [this.state, this.saved] = [answer.state, sent];
      this.stored(extras);
    }
    this.problems = answer.problems;
    this.#tell(answer.level ?? "error", answer.message ?? "Nothing was saved.", answer.problems);
    this.drawStatus();
  }

  #overtaken(answer, sent) {
    // The merged text lacks whatever was typed during the request.
    if (!same(sent, this.text)) return this.#submit("save");
    [this.state, this.saved, this.text] = [answer.state, structuredClone(answer.state.text), answer.merged];
    this.problems = [];
    $("#notice").replaceChildren(make("div", { className: "notice warning", innerHTML: answer.overtaken }));
    this.redraw();
  }

  #tell(level, message, problems) {
    const list = problems.length > 0 && this.#list(problems);
    $("#notice").replaceChildren(make("div", { className: `notice ${level}` }, make("p", {}, message), list));
  }

  #list(problems) {
    const item = (problem) => {
      const place = [problem.label, lineOf(problem)].filter(Boolean).join(", line ");
      const jump = () => {
        this.reveal(problem.path);
        goTo(problem);
      };
      const lead = problem.path.length ? button(place, jump, "link") : make("b", {}, place);
      return make("li", {}, place && lead, place && ": ", problem.message);
    };
    return make("ul", {}, ...problems.map(item));
  }
}
