// What every page does in the browser. It loads before the body, so that a chosen theme never flashes.
"use strict";

(() => {
  const root = document.documentElement;
  const announce = (text) => (document.getElementById("announcer").textContent = text);

  // Storage throws where cookies are blocked. The theme then lasts for one page.
  const storage = (use) => {
    try {
      return use(localStorage);
    } catch {
      return null;
    }
  };
  root.classList.add("scripted");
  root.dataset.theme = storage((kept) => kept.getItem("theme")) ?? "system";

  function switchTheme() {
    const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    const next = (root.dataset.theme === "system" ? system : root.dataset.theme) === "dark" ? "light" : "dark";
    root.dataset.theme = next === system ? "system" : next;
    storage((kept) => kept.setItem("theme", root.dataset.theme));
    document.dispatchEvent(new Event("whyscale:theme"));
    announce(`The theme is ${next}.`);
  }

  function switchZone(button) {
    const url = new URL(location);
    for (const [name, value] of new URLSearchParams(button.dataset.zoneSwitch)) url.searchParams.set(name, value);
    if (url.searchParams.has("tz")) url.searchParams.delete("tz");
    else url.searchParams.set("tz", Intl.DateTimeFormat().resolvedOptions().timeZone);
    location.assign(url);
  }

  async function copy(button) {
    const code = button.parentElement.querySelector("pre");
    let copied = true;
    try {
      await navigator.clipboard.writeText(code.textContent);
    } catch {
      // Plain HTTP has no clipboard API.
      getSelection().selectAllChildren(code);
      copied = document.execCommand("copy");
    }
    const label = button.querySelector("span");
    announce((label.textContent = copied ? "Copied" : "Press Ctrl+C"));
    setTimeout(() => (label.textContent = "Copy"), 2000);
  }

  const clicks = {
    "data-copy": copy,
    "data-theme-switch": switchTheme,
    "data-zone-switch": switchZone,
    "data-menu": (button) => button.setAttribute("aria-expanded", button.getAttribute("aria-expanded") === "false"),
  };
  document.addEventListener("click", (event) => {
    for (const [attribute, act] of Object.entries(clicks)) {
      const target = event.target.closest(`[${attribute}]`);
      if (target) act(target);
    }
  });

  document.addEventListener("submit", (event) => {
    const question = event.submitter?.dataset.confirm ?? event.target.dataset.confirm;
    if (question && !confirm(question)) event.preventDefault();
  });

  // A second click would cancel the first answer, which may hold a secret that is shown only once.
  const sending = new Set();
  document.addEventListener("submit", (event) => {
    const form = event.target;
    if (event.defaultPrevented || !form.matches("[data-once]")) return;
    if (sending.has(form)) return event.preventDefault();
    sending.add(form);
    setTimeout(() => sending.delete(form), 10000); // The user may have stopped the request.
  });
  addEventListener("pageshow", () => sending.clear());

  document.addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target.closest("input, textarea, select")) return;
    event.preventDefault();
    document.getElementById("search")?.focus();
  });

  document.addEventListener("keydown", (event) => {
    const popover = event.key === "Escape" && document.querySelector(".popover[open]");
    if (popover) {
      popover.open = false;
      popover.querySelector("summary").focus();
    }
  });
  document.addEventListener("click", (event) => {
    const popover = document.querySelector(".popover[open]");
    if (popover && !popover.contains(event.target)) popover.open = false;
  });

  // A keyboard can only scroll what it can focus.
  function markScrollers() {
    for (const box of document.querySelectorAll(".scroll")) {
      if (box.scrollWidth > box.clientWidth || box.scrollHeight > box.clientHeight) box.tabIndex = 0;
    }
  }
  for (const name of ["DOMContentLoaded", "whyscale:refreshed"]) document.addEventListener(name, markScrollers);
  addEventListener("resize", markScrollers);
})();
