import { $ } from "./dom.js";
import { drawFields } from "./fields.js";
import { Workbench } from "./workbench.js";

class LayoutEditor extends Workbench {
  drawFields() {
    const field = (name, rest) => ({ name, path: [name], holder: this.text, keepEmpty: true, ...rest });
    drawFields(
      [field("format", { label: "Format", choices: { html: "HTML", mjml: "MJML" } }), field("source", { label: "Source", lines: 20 })],
      this.typed,
    );
  }

  previewRequest() {
    return { text: this.text, around: $("#sample").value || null };
  }
}

new LayoutEditor().start();
