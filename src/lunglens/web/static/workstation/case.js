// The case page's tabs, chat and printing.

const tabs = [...document.querySelectorAll("[role=tab]")];

function select(chosen) {
  for (const tab of tabs) {
    tab.setAttribute("aria-selected", tab === chosen);
    tab.tabIndex = tab === chosen ? 0 : -1;
    document.getElementById(tab.getAttribute("aria-controls")).hidden = tab !== chosen;
  }
  history.replaceState(null, "", `#${chosen.name}`);
}

for (const [index, tab] of tabs.entries()) {
  tab.addEventListener("click", () => select(tab));
  tab.addEventListener("keydown", ({ key }) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
    if (!step) return;
    const next = tabs.at((index + step) % tabs.length);
    select(next);
    next.focus();
  });
  if (location.hash === `#${tab.name}`) select(tab);
}

document.addEventListener("htmx:afterRequest", ({ target, detail }) => {
  if (!target.closest("#panel-chat") || !detail.successful) return;
  const form = document.getElementById("ask");
  if (target === form) form.reset();
  form.scrollIntoView({ block: "nearest" });
});

document.addEventListener("click", ({ target }) => {
  const address = target.closest("[data-print]")?.dataset.print;
  if (!address) return;
  document.getElementById("printout")?.remove();
  const frame = Object.assign(document.createElement("iframe"), { id: "printout", className: "unseen", src: address });
  frame.onload = () => frame.contentWindow.print();
  document.body.append(frame);
});

// A slow answer, such as a writer's, must not sweep away a dialog in which the user is typing.
document.addEventListener("htmx:oobBeforeSwap", ({ detail }) => {
  const dialog = detail.target.querySelector("dialog[open]");
  if (dialog && !dialog.querySelector(".htmx-request")) detail.shouldSwap = false;
});

// Until the reply comes, the page must not claim that what was typed is saved.
document.addEventListener("input", ({ target }) => {
  if (target.closest("#vitals")) document.getElementById("vitals-state").textContent = "Not saved yet";
});
