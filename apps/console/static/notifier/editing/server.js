import { $ } from "./dom.js";

const TOKEN = "[name=csrfmiddlewaretoken]";
const refusal = (message) => ({ problems: [{ path: [], label: "", message }] });

function request(action, body) {
  const headers = { "Content-Type": "application/json", "X-CSRFToken": $(TOKEN).value };
  return fetch(`../${action}/`, body && { method: "POST", headers, body: JSON.stringify(body) });
}

/** Signing in again in another tab changes the token. */
async function renewToken() {
  const page = new DOMParser().parseFromString(await (await fetch(location.pathname)).text(), "text/html");
  $(TOKEN).value = page.querySelector(TOKEN)?.value ?? "";
}

/** Never throws: a failure is an answer with `problems`. Without a body it is a GET. */
export async function call(action, body) {
  try {
    let response = await request(action, body);
    if (response.status === 403) {
      await renewToken();
      response = await request(action, body);
    }
    if (response.redirected) return refusal("You are signed out. Sign in from another tab, then try again here.");
    if (response.status === 403) return refusal("You do not have permission to do this.");
    return await response.json();
  } catch {
    return refusal("Notifier did not answer. Your text is still here; try again.");
  }
}
