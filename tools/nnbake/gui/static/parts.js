// Putting the parts of the page that the server draws in place.

const drawn = new Map(); // each part's HTML: one that is unchanged keeps its focus and video

export function draw(parts) {
  for (const [id, html] of Object.entries(parts)) {
    if (drawn.get(id) === html) continue;
    const part = document.getElementById(id);
    const before = new Map(controlsOf(part).map((control) => [identity(control), control]));
    const focused = document.activeElement;
    part.innerHTML = html;
    drawn.set(id, html);
    for (const control of controlsOf(part)) {
      const old = before.get(identity(control));
      if (old) carryOver(old, control);
      if (old === focused) control.focus({ preventScroll: true });
    }
  }
}

/** The controls whose state only the page knows. One that posts each change is drawn as the server has it. */
function controlsOf(part) {
  return [...part.querySelectorAll(":is(input, select):not([data-post], [type=hidden])")];
}

/** What was chosen for one network is not carried over to another. */
function identity(control) {
  const value = control.matches("[type=checkbox], [type=radio]") ? control.value : "";
  return JSON.stringify([control.closest("[data-of]")?.dataset.of, control.name, value]);
}

function carryOver(old, control) {
  if (old.matches("select")) {
    const chosen = old.selectedOptions[0];
    const same = [...control.options].find((option) => option.value === chosen?.value);
    // A class that was chosen by its number keeps its place once it has a name.
    const numbered = chosen?.text === String(old.selectedIndex - 1) && control.options[old.selectedIndex];
    if (!chosen?.defaultSelected && (numbered || same)) (same || numbered).selected = true;
  } else if (old.matches("[type=checkbox], [type=radio]")) {
    if (old.checked !== old.defaultChecked) control.checked = old.checked;
  } else if (old.value !== old.defaultValue) {
    control.value = old.value;
  }
}
