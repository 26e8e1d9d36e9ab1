// Shows what the server rendered, in a frame that can run no script and by default loads nothing.
import { $, make } from "./dom.js";

const WIDTHS = { desktop: 680, phone: 375, device: 340 };
const stage = $("#stage");
let shown = null;
let view = "desktop";

function fit() {
  const width = WIDTHS[stage.dataset.view] ?? stage.clientWidth;
  stage.style.setProperty("--width", `${width}px`);
  stage.style.setProperty("--scale", Math.min(1, stage.clientWidth / width));
}

function draw() {
  const isEmail = Boolean(shown?.text);
  $("#views").hidden = !isEmail;
  $("#images").hidden = !(isEmail && /(src=|background=|url\()["']?https:/i.test(shown.html));
  for (const choice of $("#views").children) choice.ariaPressed = choice.dataset.view === view;
  $("#facts").replaceChildren(
    ...(shown?.facts ?? []).map(([name, value]) => make("div", {}, make("dt", {}, name), make("dd", { dir: "auto" }, value))),
  );
  if (!shown) return stage.replaceChildren();

  const images = $("#images input").checked ? "data: https:" : "data:";
  const frame = make("iframe", { title: "The message as it looks", className: "loading", referrerPolicy: "no-referrer" });
  frame.sandbox = "allow-popups allow-popups-to-escape-sandbox";
  frame.srcdoc =
    `<!doctype html><meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src ${images}">` +
    `<base target="_blank">${isEmail && view === "text" ? shown.text : shown.html}`;
  // A new frame each time keeps previews out of the browser's history; the old one stays until it has loaded.
  frame.onload = () => {
    while (frame.previousSibling) frame.previousSibling.remove();
    frame.className = "";
  };
  stage.dataset.view = isEmail ? view : "device";
  stage.append(frame);
  fit();
}

export function showPreview(answer) {
  stage.classList.toggle("stale", !answer?.html);
  if (answer && (!answer.html || JSON.stringify(answer) === JSON.stringify(shown))) return;
  shown = answer;
  draw();
}

$("#views").onclick = (event) => {
  view = event.target.dataset.view ?? view;
  draw();
};
$("#images input").onchange = draw;
new ResizeObserver(fit).observe(stage);
