// The form that sends a test of the message on screen.
import { $, setup } from "./dom.js";
import { call } from "./server.js";

const HINTS = { email: "Your account has no email address", sms: "Your phone number", push: "Your user id in the app" };
const [form, to, outcome] = [$("#test"), $("#test-to"), $("#test-outcome")];
let latest = null;

export function drawTrial(channel, request) {
  if (!form) return;
  latest = null;
  form.hidden = !request();
  Object.assign(to, { value: setup.testTo[channel], readOnly: channel === "email", placeholder: HINTS[channel] ?? HINTS.push });
  outcome.textContent = "";
  form.onsubmit = async (event) => {
    event.preventDefault();
    const own = (latest = {});
    outcome.textContent = "Sending…";
    const answer = await call("test", { ...request(), to: to.value });
    outcome.classList.toggle("wrong", Boolean(answer.problems));
    if (answer.problems) return (outcome.textContent = answer.problems.map(({ message }) => message).join(" "));
    setup.testTo = answer.testTo;
    for (let asked = 0; asked < 40; asked++) {
      await new Promise((resume) => setTimeout(resume, Math.min(250 * (asked + 1), 2000)));
      const { message, final } = await call("test-outcome");
      if (latest !== own) return;
      outcome.textContent = message ?? outcome.textContent;
      if (final) return;
    }
  };
}
