// The film viewer: zoom, pan, window and level, and layers. Both panes move together.

import { complain } from "./base.js";

const viewer = document.querySelector(".viewer");
const control = (name) => viewer.querySelector(`[name=${name}]`);
const pressed = (name) => control(name)?.getAttribute("aria-pressed") === "true";
const film = viewer.querySelector("#this-film .film");
const heat = viewer.querySelector(".heat");
const caption = document.getElementById("layer-name");
const view = { scale: 1, x: 0, y: 0 };
const pointers = new Map();

function paint() {
  for (const stage of viewer.querySelectorAll(".stage")) {
    stage.style.transform = `translate(${view.x}px, ${view.y}px) scale(${view.scale})`;
  }
  const slope = (pressed("invert") ? -255 : 255) / control("window").value;
  for (const channel of viewer.querySelectorAll("feComponentTransfer > *")) {
    channel.setAttribute("slope", slope);
    channel.setAttribute("intercept", 0.5 - (slope * control("level").value) / 255);
  }
  for (const layer of viewer.querySelectorAll("[data-shown-by]")) layer.hidden = !pressed(layer.dataset.shownBy);
  if (heat) heat.style.opacity = control("opacity").value / 100;
  if (view.scale > 1.5 && film.dataset.full) sharpen();
}

async function sharpen() {
  const full = Object.assign(new Image(), { src: film.dataset.full });
  delete film.dataset.full;
  try {
    await full.decode();
    film.src = full.src;
  } catch {
    complain("The full-size film could not be loaded. This is a reduced copy.");
  }
}

function zoom(factor, x = 0, y = 0) {
  const scale = Math.min(20, Math.max(0.5, view.scale * factor));
  const ratio = scale / view.scale;
  Object.assign(view, { scale, x: x - (x - view.x) * ratio, y: y - (y - view.y) * ratio });
}

function fromCentre(pane, { clientX, clientY }) {
  const box = pane.getBoundingClientRect();
  return [clientX - box.left - box.width / 2, clientY - box.top - box.height / 2];
}

function reset() {
  Object.assign(view, { scale: 1, x: 0, y: 0 });
  for (const name of ["window", "level"]) control(name).value = control(name).defaultValue;
  control("invert").setAttribute("aria-pressed", false);
}

function chooseLayer() {
  if (!heat) return;
  const method = pressed("lime") ? "lime" : "heat";
  const option = control("finding").selectedOptions[0];
  const name = `${option.text}: ${method === "lime" ? "LIME" : "heat map"}`;
  // The last layer must not stay on show under the next one's name.
  heat.style.visibility = "hidden";
  caption.textContent = `${name}, working…`;
  heat.onload = () => {
    heat.style.visibility = "";
    caption.textContent = name;
  };
  heat.onerror = () => (caption.textContent = `${name} is not available`);
  heat.src = `${heat.dataset.url}?${new URLSearchParams({ method, finding: option.value, at: Date.now() })}`;
}

viewer.addEventListener("click", ({ target }) => {
  const button = target.closest("button[name]");
  if (!button) return;
  if (button.hasAttribute("aria-pressed")) button.setAttribute("aria-pressed", !pressed(button.name));
  if (button.name === "lime") control("heat").setAttribute("aria-pressed", true);
  ({ closer: () => zoom(1.3), farther: () => zoom(1 / 1.3), reset, lime: chooseLayer })[button.name]?.();
  paint();
});
viewer.addEventListener("input", ({ target }) => {
  if (target.name === "finding") {
    control("heat").setAttribute("aria-pressed", true);
    chooseLayer();
  }
  paint();
});
document.addEventListener("maps-changed", chooseLayer);

for (const pane of viewer.querySelectorAll(".pane")) {
  pane.addEventListener("wheel", (event) => {
    event.preventDefault();
    zoom(Math.exp(-event.deltaY / 500), ...fromCentre(pane, event));
    paint();
  }, { passive: false });
  pane.addEventListener("contextmenu", (event) => event.preventDefault());
  pane.addEventListener("dblclick", () => control("reset").click());
  pane.addEventListener("pointerdown", (event) => {
    if (event.target.closest("a")) return;
    pane.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, event);
  });
  pane.addEventListener("lostpointercapture", (event) => pointers.delete(event.pointerId));
  pane.addEventListener("pointermove", (event) => {
    const last = pointers.get(event.pointerId);
    if (!last) return;
    pointers.set(event.pointerId, event);
    const other = [...pointers.values()].find((pointer) => pointer !== event);
    const [dx, dy] = [event.clientX - last.clientX, event.clientY - last.clientY];
    if (other) {
      const gap = (finger) => Math.hypot(finger.clientX - other.clientX, finger.clientY - other.clientY) || 1;
      zoom(gap(event) / gap(last), ...fromCentre(pane, other));
    } else if (event.buttons === 2 || event.shiftKey) {
      control("window").valueAsNumber += dx;
      control("level").valueAsNumber += dy;
    } else {
      Object.assign(view, { x: view.x + dx, y: view.y + dy });
    }
    paint();
  });
  pane.addEventListener("keydown", (event) => {
    const [dx, dy] = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] }[event.key] ?? [];
    if (dx === undefined) return;
    event.preventDefault();
    Object.assign(view, { x: view.x + 40 * dx, y: view.y + 40 * dy });
    paint();
  });
}

chooseLayer();
paint();
