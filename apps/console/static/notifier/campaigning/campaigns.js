// Adds and removes the rows of a formset. The server passes over the gap that a removed row leaves.
document.addEventListener("click", ({ target }) => {
  const rows = target.closest(".rows");
  if (target.matches("[data-add]")) {
    const total = rows.querySelector("[name$=TOTAL_FORMS]");
    const blank = rows.querySelector("template");
    blank.insertAdjacentHTML("beforebegin", blank.innerHTML.replaceAll("__prefix__", total.value++));
    blank.previousElementSibling.querySelector("input, select").focus();
  } else if (target.matches("[data-remove]")) {
    target.closest(".row").remove();
    rows.dispatchEvent(new Event("removed"));
  }
});

// Once a session has ended, a piece of the page would otherwise be replaced by the sign-in page.
document.addEventListener("htmx:beforeSwap", (event) => {
  const { xhr, pathInfo } = event.detail;
  if (new URL(xhr.responseURL).pathname !== new URL(pathInfo.finalRequestPath, location).pathname) {
    event.preventDefault();
    if (!document.querySelector("#draft")) location.reload();
  }
});

for (const failure of ["htmx:responseError", "htmx:sendError"]) {
  document.addEventListener(failure, ({ detail: { target } }) => {
    if (target.matches("#reach, #preview, #tested, #failures")) target.textContent = "That did not work. Reload the page.";
  });
}
