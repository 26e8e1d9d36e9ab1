// The demo's buttons, which leave the page loaded so that the bell stays connected.
(() => {
  const outcome = document.getElementById("sb-outcome");
  const bell = document.querySelector("notifier-inbox");

  async function play(form) {
    try {
      const answer = await fetch(form.action, { method: "POST", body: new FormData(form) });
      if (answer.status === 204) return form.dataset.done;
      return answer.status === 422 ? await answer.text() : "That was refused. Reload the page and try again.";
    } catch {
      return "Notifier is not answering.";
    }
  }

  document.querySelector(".sb-scenes").addEventListener("submit", async (event) => {
    event.preventDefault();
    outcome.textContent = "";
    outcome.textContent = await play(event.target);
  });

  document.getElementById("sb-away").addEventListener("change", ({ target }) => {
    document.getElementById("sb-bell").replaceChildren(...(target.checked ? [] : [bell]));
  });

  bell.addEventListener("notifier-click", (event) => {
    event.preventDefault();
    if (event.detail.item.url) outcome.textContent = `A real shop would now open ${event.detail.item.url}`;
  });

  bell.addEventListener("notifier-error", ({ detail }) => {
    outcome.textContent = `The bell had a problem: ${detail.error.message}`;
  });
})();
