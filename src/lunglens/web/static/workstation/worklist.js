// Uploading by drop or by dialog, and moving through the list by keyboard.

import { explain } from "./base.js";

const GROUP_FILES = 10;
const GROUP_BYTES = 32 * 2 ** 20;
const panel = document.getElementById("upload");
let uploads = Promise.resolve();
let underway = 0;

function say(text, problems = []) {
  panel.hidden = false;
  panel.querySelector("p").textContent = text;
  const items = problems.map((problem) => Object.assign(document.createElement("li"), { textContent: problem }));
  panel.querySelector("ul").replaceChildren(...items);
  panel.querySelector("ul").hidden = !items.length;
}

// Small groups let reading start while the rest is still on its way.
function groups(files) {
  const all = [];
  let bytes = Infinity;
  for (const item of files) {
    if (bytes + item.file.size > GROUP_BYTES || all.at(-1).length === GROUP_FILES) {
      all.push([]);
      bytes = 0;
    }
    all.at(-1).push(item);
    bytes += item.file.size;
  }
  return all;
}

function send(group, total, onProgress) {
  const body = new FormData();
  for (const { file } of group) body.append("files", file);
  body.append("paths", JSON.stringify(group.map(({ path }) => path)));
  body.append("total", total);
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("POST", panel.dataset.url);
    const headers = { "HX-Request": "true", ...JSON.parse(document.body.getAttribute("hx-headers")) };
    for (const header of Object.entries(headers)) request.setRequestHeader(...header);
    request.upload.onprogress = (event) => onProgress(event.loaded / event.total);
    request.onloadend = () => (request.status === 200 ? resolve(JSON.parse(request.responseText)) : reject(explain(request)));
    request.send(body);
  });
}

async function upload(files) {
  const bar = panel.querySelector("progress");
  const bytes = files.reduce((sum, { file }) => sum + file.size, 0);
  if (files.length > panel.dataset.maxFiles || bytes > panel.dataset.maxBytes) {
    return say("Nothing was uploaded.", [panel.dataset.limit]);
  }
  const tally = { accepted: 0, repeated: 0, problems: [] };
  let sent = 0;
  let onward;
  Object.assign(bar, { hidden: false, max: files.length || 1, value: 0 });
  try {
    for (const group of groups(files)) {
      say(`Uploading ${sent + 1} of ${files.length}…`, tally.problems);
      const reply = await send(group, files.length, (share) => (bar.value = sent + share * group.length));
      sent += group.length;
      tally.accepted += reply.accepted;
      tally.repeated += reply.repeated;
      tally.problems.push(...reply.problems);
      onward = reply.case;
      if (!onward) htmx.trigger("#rows", "refresh");
    }
  } catch (problem) {
    tally.problems.push(`${problem} Not uploaded: ${files.length - sent} of ${files.length} files.`);
  }
  bar.hidden = true;
  const repeats = tally.repeated ? ` ${tally.repeated} had been added before.` : "";
  say(`${tally.accepted} ${tally.accepted === 1 ? "image" : "images"} added.${repeats}`, tally.problems);
  return onward;
}

function enqueue(files) {
  underway += 1;
  uploads = uploads.then(async () => {
    const onward = await upload(await files).catch(() => say("Nothing was uploaded.", ["The files could not be read."]));
    underway -= 1;
    if (onward && !underway) location.assign(onward);
  });
}

async function walk(entry) {
  if (entry.isFile) {
    const file = await new Promise((resolve, reject) => entry.file(resolve, reject));
    return [{ file, path: entry.fullPath.slice(1) }];
  }
  const reader = entry.createReader();
  const found = [];
  // A reader hands a folder over a hundred entries at a time.
  for (let batch; (batch = await new Promise((resolve, reject) => reader.readEntries(resolve, reject))).length; ) {
    for (const child of batch) found.push(...(await walk(child)));
  }
  return found;
}

if (panel) {
  for (const input of document.querySelectorAll("input[type=file]")) {
    document.querySelector(`[data-choose="${input.id}"]`).addEventListener("click", () => input.click());
    input.addEventListener("change", () => {
      enqueue([...input.files].map((file) => ({ file, path: file.webkitRelativePath || file.name })));
      input.value = "";
    });
  }
  addEventListener("dragover", (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.add("dropping");
  });
  addEventListener("dragleave", (event) => event.relatedTarget || document.body.classList.remove("dropping"));
  addEventListener("drop", (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.remove("dropping");
    const found = [...event.dataTransfer.items].filter((item) => item.kind === "file").map((item) => {
      const entry = item.webkitGetAsEntry();
      return entry ? walk(entry) : [{ file: item.getAsFile(), path: item.getAsFile().name }];
    });
    enqueue(Promise.all(found).then((lists) => lists.flat(), () => null));
  });
  addEventListener("beforeunload", (event) => underway && event.preventDefault());
}

document.addEventListener("keydown", (event) => {
  const step = { j: 1, k: -1 }[event.key];
  if (!step || event.target.matches("input, select")) return;
  const links = [...document.querySelectorAll(".cases a")];
  links[Math.max(0, links.indexOf(document.activeElement) + step)]?.focus();
});

document.querySelector("[data-export]").addEventListener("click", ({ currentTarget }) => {
  location.assign(`${currentTarget.dataset.export}?${new URLSearchParams(new FormData(document.getElementById("filters")))}`);
});

// Replacing rows that have not changed would lose a click or a selection.
let shown;
document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  if (detail.target.id === "rows" && detail.serverResponse === shown) detail.shouldSwap = false;
  if (detail.shouldSwap) shown = detail.serverResponse;
});

// The bar measures the queue against its greatest length since it was last empty.
let longest = 0;
htmx.onLoad(() => {
  const queue = document.querySelector("[data-queued]");
  longest = queue ? Math.max(longest, queue.dataset.queued) : 0;
  if (queue) Object.assign(queue.querySelector("progress"), { max: longest, value: longest - queue.dataset.queued });
});
