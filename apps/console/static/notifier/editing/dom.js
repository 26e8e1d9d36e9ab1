export const $ = (selector) => document.querySelector(selector);

export const setup = JSON.parse($("#setup").textContent);

/** Strings among the children become text, never markup. */
export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter(Boolean));
  return element;
}

export const button = (label, onclick, className = "") => make("button", { type: "button", onclick, className }, label);
