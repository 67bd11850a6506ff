// The webcam. Frames go to the server as picture files do.

import { idle, post, say } from "./requests.js";

const CAUSES = {
  NotAllowedError: "this page may not use it. Allow that in the browser's address bar.",
  NotFoundError: "none is attached.",
  NotReadableError: "another program is using it.",
};

// All that the camera is doing: { video, resolution, ready, stream, loop }. Whoever waits for something checks afterwards
// that its session is still this one, because the user may have closed the camera meanwhile.
let session = null;
let frames = 0;

export function closeCamera() {
  if (session) {
    stopTracks(session.stream);
    session.video.srcObject = null;
  }
  session = null;
  showState();
}

// The camera must not outlive its controls, as when another network is picked, nor the server.
addEventListener("drawn", () => {
  if (session && (!session.video.isConnected || document.body.matches(".stale"))) closeCamera();
});

export async function useCamera(mode, form) {
  if ((mode === "preview" && session) || (mode === "loop" && session?.loop)) return closeCamera();
  const own = (session ??= { video: form.querySelector("video") });
  const loop = (own.loop = mode === "loop" ? Symbol() : null);
  const goesOn = () => session === own && own.loop === loop;
  showState();
  try {
    await ready(own, form);
    if (mode === "shot" && session === own) await sendFrame(own, form, false);
    for (let first = true; loop && goesOn(); first = false) {
      const sent = await sendFrame(own, form, !first);
      if (!sent && goesOn()) return closeCamera();
      await idle(); // Frames would otherwise pile up behind an upload.
      if (goesOn()) await ready(own, form);
    }
  } catch (error) {
    if (session !== own) return; // Closing the camera is what interrupted it.
    closeCamera();
    say(`the camera cannot be used: ${CAUSES[error.name] ?? "check that it is attached and free."}`);
  }
}

function showState() {
  const texts = { loop: session?.loop ? "Stop" : "Loop", preview: session ? "Camera off" : "Preview" };
  for (const [mode, text] of Object.entries(texts)) {
    const button = document.querySelector(`[data-camera=${mode}]`);
    if (button) button.textContent = text;
  }
  document.getElementById("stop-camera").hidden = !session;
}

/** Resolves once the camera plays at the chosen resolution. Calls share one opening, so no stream is ever orphaned. */
function ready(own, form) {
  const resolution = form.elements.resolution.value;
  if (own.resolution !== resolution || own.stream?.active === false) {
    own.resolution = resolution;
    own.ready = Promise.resolve(own.ready).then(() => open(own, resolution));
  }
  return own.ready;
}

async function open(own, resolution) {
  stopTracks(own.stream);
  own.stream = null;
  if (session !== own) return;
  const [width, height] = resolution.split("x").map(Number);
  own.stream = await navigator.mediaDevices.getUserMedia({ video: { width, height } });
  if (session !== own) return stopTracks(own.stream);
  own.video.srcObject = own.stream;
  own.video.style.setProperty("--asked", width / height);
  await own.video.play();
}

function stopTracks(stream) {
  stream?.getTracks().forEach((track) => track.stop());
}

/** A network's region refers to frames of one shape, so that shape is taken from the middle, as in the viewfinder. */
function frameSize(resolution, form) {
  const [width, height] = resolution.split("x").map(Number);
  const shape = !form.elements.whole_picture?.checked && Number(form.querySelector(".viewfinder").dataset.frame);
  return shape ? [Math.min(width, height * shape), Math.min(height, width / shape)].map(Math.round) : [width, height];
}

/** A camera may give another size than was asked for; its middle is then cut out and scaled. */
async function sendFrame({ video, resolution }, form, looping) {
  const [width, height] = frameSize(resolution, form);
  const zoom = Math.max(width / video.videoWidth, height / video.videoHeight);
  const [wide, high] = [video.videoWidth * zoom, video.videoHeight * zoom];
  const canvas = Object.assign(document.createElement("canvas"), { width, height });
  canvas.getContext("2d").drawImage(video, (width - wide) / 2, (height - high) / 2, wide, high);

  const data = new FormData(form);
  data.set("kind", "pictures");
  if (looping) data.set("looping", "yes");
  const jpeg = await new Promise((resolve) => canvas.toBlob(resolve, "image/jpeg", 0.95));
  data.set("files", jpeg, `webcam-${++frames}.jpg`);
  return post("send", data);
}
