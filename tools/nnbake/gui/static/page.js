// Every control with data-post sends its form to that action. The server does the rest.

import { closeCamera, useCamera } from "./camera.js";
import { post, say } from "./requests.js";

const LOOK_EVERY_MS = 2000; // for a pulled cable, or a new port

async function submit(control) {
  const { post: action, wait, kind, confirm: question } = control.dataset;
  if (question && !confirm(question)) return;
  const data = new FormData(control.form ?? undefined);
  const files = [...(control.files ?? [])];
  if (control.matches("button[name]")) data.set(control.name, control.value);
  if (kind) data.set("kind", kind);
  for (const file of files) data.append("files", file, file.webkitRelativePath || file.name);
  if (control.matches("[type=file], [type=number]")) control.value = ""; // so that the same choice again is a change

  const { maxBytes, tooLarge } = document.body.dataset;
  if (files.reduce((sum, file) => sum + file.size, 0) > maxBytes) return say(tooLarge);
  if (["network", "disconnect"].includes(action)) closeCamera();
  say("");
  document.getElementById("waiting").textContent = wait ?? "";
  await post(action, data);
  document.getElementById("waiting").textContent = "";
  if (["list", "go"].includes(action)) document.getElementById("results").scrollTop = 0;
  if (action === "show") document.getElementById("detail").scrollIntoView({ block: "nearest" });
}

addEventListener("click", (event) => {
  const button = event.target.closest("button");
  if (!button) return;
  event.preventDefault();
  if (button.dataset.post) submit(button);
  if ("dismiss" in button.dataset) say("");
  if (button.id === "stop-camera") closeCamera();
  // The second half of a double click would undo the first.
  if (button.dataset.camera && event.detail < 2) {
    say("");
    useCamera(button.dataset.camera, button.form);
  }
});

addEventListener("submit", (event) => event.preventDefault());

addEventListener("change", ({ target }) => {
  if (target.dataset.post) submit(target);
  if (target.name === "tab") closeCamera();
});

async function look() {
  await post("look");
  setTimeout(look, LOOK_EVERY_MS);
}

await post("look"); // This also goes on with the uploads that a reload interrupted.
document.body.dataset.ready = "yes";
setTimeout(look, LOOK_EVERY_MS);
