// Conveniences only: every page and form also works without this file.
const all = (selector) => document.querySelectorAll(selector);

function offer(selector, act) {
  for (const button of all(selector)) {
    button.hidden = false;
    button.addEventListener("click", () => {
      act();
      button.form?.dispatchEvent(new Event("input"));
    });
  }
}

offer("[data-print]", () => print());
offer("[data-fill-typical]", () => {
  for (const field of all("[data-typical]")) field.value = field.dataset.typical;
});
offer("[data-rest-as-covariates]", () => {
  for (const role of all("[data-role]")) role.value ||= "covariates";
});

for (const method of all("[data-method]")) {
  const show = () => all("[data-options-of]").forEach((box) => (box.hidden = box.dataset.optionsOf !== method.value));
  method.addEventListener("change", show);
  addEventListener("pageshow", show);
}

// A result must never stand beside values that it was not made from.
for (const form of all("form[data-outdates]")) {
  form.addEventListener("input", () => {
    for (const result of all("[data-result]")) {
      result.inert = true;
      result.classList.add("outdated");
    }
  });
}

for (const form of all("form[method=post]")) {
  form.addEventListener("submit", (event) => {
    const question = form.dataset.confirm;
    if (question && !confirm(question)) event.preventDefault();
    else form.classList.add("busy");
  });
}
addEventListener("pageshow", () => all(".busy").forEach((form) => form.classList.remove("busy")));

// A frame leaves the focus to the page around it.
if (self === top) {
  addEventListener("load", () => document.querySelector("[aria-invalid], [data-focus]")?.focus());
}

async function follow(bar) {
  try {
    const response = await fetch(bar.dataset.follow);
    if (response.redirected) return location.reload();
    const { status, progress } = await response.json();
    if (status !== "queued" && status !== "running") return location.reload();
    bar.value = progress;
    document.querySelector("[data-percent]").textContent = `${Math.round(100 * progress)}%`;
    document.querySelector("[data-status]").textContent = status === "queued" ? "Queued" : "Running";
  } catch {
    document.querySelector("[data-status]").textContent = "Reconnecting";
  }
  setTimeout(follow, 400, bar);
}
all("[data-follow]").forEach(follow);
