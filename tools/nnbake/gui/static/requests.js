// Posting to the server, and stepping through the uploads that it has yet to run.

import { draw } from "./parts.js";

const NO_SERVER = "nnbake gui does not answer, so nothing on this page is current. See the terminal that ran it.";
const GONE = { status: '<span class="badge bad">✗ The server is gone</span>', progress: "" };

let queue = Promise.resolve();
let released = Promise.resolve();
let busy = false; // the server has uploads to run
let stepping = null;

// A button that is replaced between press and release gets no click.
addEventListener("pointerdown", (event) => {
  if (!event.target.closest("button")) return;
  released = new Promise((resolve) => {
    for (const end of ["pointerup", "pointercancel"]) addEventListener(end, () => setTimeout(resolve), { once: true });
  });
});

/** The message stays as it is, since it may begin with the name of a file. */
export function say(message) {
  document.getElementById("error").textContent = message;
}

/** One request at a time, so that an old answer never overwrites a newer one. Resolves to whether all is well. */
export function post(action, form) {
  queue = queue.then(() => exchange(action, form));
  return queue;
}

/** Resolves once every upload has run. */
export function idle() {
  return stepping;
}

async function stepThrough() {
  while (busy) await post("step");
  stepping = null;
}

async function exchange(action, form) {
  const answer = await ask(action, form);
  await released;
  draw(answer.parts);
  document.body.classList.toggle("stale", answer.error === NO_SERVER);
  if (answer.error || document.getElementById("error").textContent === NO_SERVER) say(answer.error ?? "");
  busy = answer.busy;
  if (busy) stepping ??= stepThrough();
  dispatchEvent(new Event("drawn"));
  return answer.connected && !answer.error;
}

async function ask(action, form) {
  try {
    return await (await fetch(action, { method: "POST", body: form })).json();
  } catch {
    if (!form) return { error: NO_SERVER, parts: GONE, busy: false, connected: false };
    // The server may be well: a browser also gives up on a file that has changed since it was chosen.
    const answer = await ask("look");
    return { ...answer, error: answer.error ?? "the request could not be sent. If it held files, choose them again." };
  }
}
