// What every page does: errors, dialogs, confirmations and single-key shortcuts.

const toast = document.getElementById("toast");
let toastTimer;

export function complain(message) {
  toast.textContent = message;
  toast.hidePopover();
  toast.showPopover();
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => toast.hidePopover(), 10000);
}

export function explain(request) {
  if (request.status === 0) return "The server does not answer. This page may be out of date, and nothing was saved.";
  const isOurs = request.getResponseHeader("Content-Type")?.startsWith("text/plain");
  return isOurs ? request.responseText : `That did not work (error ${request.status}). Reload the page and try again.`;
}

for (const name of ["htmx:responseError", "htmx:sendError"]) {
  document.addEventListener(name, (event) => complain(explain(event.detail.xhr)));
}

document.addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm ?? event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

document.addEventListener("click", ({ target }) => {
  const opener = target.closest("[data-open]");
  if (opener) document.getElementById(opener.dataset.open).showModal();
  if (target.closest("[data-close]")) target.closest("dialog").close();
  if (target.matches("input.secret")) target.select();
});

// A control with data-key is worked by that key, unless the user is typing.
document.addEventListener("keydown", (event) => {
  const isTyping = event.target.matches("input:not([type=range]), textarea, select");
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
  const control = document.querySelector(`[data-key~="${CSS.escape(event.key.toLowerCase())}"]`);
  if (!control) return;
  event.preventDefault();
  if (control.matches("input")) control.focus();
  else control.click();
});

for (const field of document.querySelectorAll("input[type=hidden][name=time_zone]")) {
  field.value = Intl.DateTimeFormat().resolvedOptions().timeZone;
}
