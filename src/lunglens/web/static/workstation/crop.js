// Turning a photo and dragging a box round the film in it. The form's fields hold the state.

const form = document.getElementById("framing");
const canvas = form.querySelector("canvas");
const photo = Object.assign(new Image(), { src: canvas.dataset.src, onload: draw });
const EDGES = ["left", "top", "right", "bottom"];
let corner;

function draw() {
  const turns = Number(form.turns.value);
  [canvas.width, canvas.height] = turns % 2 ? [photo.height, photo.width] : [photo.width, photo.height];
  const { width, height } = canvas;
  const pen = canvas.getContext("2d");
  pen.translate(width / 2, height / 2);
  pen.rotate((turns * Math.PI) / 2 + (form.tilt.value * Math.PI) / 180);
  pen.drawImage(photo, -photo.width / 2, -photo.height / 2);
  pen.resetTransform();
  const [left, top, right, bottom] = EDGES.map((edge, index) => (form[edge].value / 100) * (index % 2 ? height : width));
  const box = [left, top, right - left, bottom - top];
  pen.rect(0, 0, width, height);
  pen.rect(...box);
  Object.assign(pen, { fillStyle: "#0c1218bb", strokeStyle: "#58c2c4", lineWidth: width / 250 });
  pen.fill("evenodd");
  pen.strokeRect(...box);
}

function frame(...edges) {
  EDGES.forEach((edge, index) => (form[edge].value = edges[index]));
  draw();
}

function percent({ clientX, clientY }) {
  const box = canvas.getBoundingClientRect();
  const shares = [(clientX - box.left) / box.width, (clientY - box.top) / box.height];
  return shares.map((share) => Math.round(100 * Math.min(1, Math.max(0, share))));
}

canvas.addEventListener("pointerdown", (event) => {
  canvas.setPointerCapture(event.pointerId);
  corner = percent(event);
});
canvas.addEventListener("lostpointercapture", () => (corner = null));
canvas.addEventListener("pointermove", (event) => {
  if (!corner) return;
  const [x, y] = percent(event);
  frame(Math.min(x, corner[0]), Math.min(y, corner[1]), Math.max(x, corner[0]), Math.max(y, corner[1]));
});
form.addEventListener("input", draw);
form.turn.addEventListener("click", () => {
  form.turns.value = (Number(form.turns.value) + 1) % 4;
  frame(0, 0, 100, 100);
});
