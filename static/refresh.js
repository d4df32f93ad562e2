// Keeps a live page up to date. It edits the page in place, so scroll, focus, selection and open parts all stay.
"use strict";

(() => {
  const main = document.getElementById("main");
  const alike = (one, other) => one.nodeName === other.nodeName && (one.id ?? "") === (other.id ?? "");

  function update(old, fresh) {
    if (old.nodeType !== Node.ELEMENT_NODE) {
      const selection = getSelection();
      const isSelected = !selection.isCollapsed && selection.containsNode(old, true);
      if (old.data !== fresh.data && !isSelected) old.data = fresh.data;
      return;
    }
    if (old.matches("form, [data-keep]")) return;
    for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
      const value = fresh.getAttribute(name);
      if (name === "open" || value === old.getAttribute(name)) continue;
      if (value !== null) old.setAttribute(name, value);
      else if (name !== "tabindex") old.removeAttribute(name);
    }
    updateChildren(old, fresh);
  }

  // An element with an id keeps its place, and the others move around it: moving it would drop its focus.
  function updateChildren(parent, freshParent) {
    const wanted = [...freshParent.childNodes];
    const ids = new Set(wanted.map((node) => node.id));
    for (const child of [...parent.children]) if (child.id && !ids.has(child.id)) child.remove();
    let next = parent.firstChild;
    for (const fresh of wanted) {
      const same = fresh.id && [...parent.children].find((child) => child.id === fresh.id);
      while (same && next !== same && !next.id) {
        const spare = next;
        next = next.nextSibling;
        spare.remove();
      }
      const old = same || (next && alike(next, fresh) ? next : null);
      if (old && old === next) next = next.nextSibling;
      else parent.insertBefore(old ?? fresh, next);
      if (old) update(old, fresh);
    }
    while (next) {
      const spare = next;
      next = next.nextSibling;
      spare.remove();
    }
  }

  async function refresh() {
    try {
      const response = await fetch(location.href, { headers: { Accept: "text/html" }, signal: AbortSignal.timeout(20000) });
      if (!response.ok || response.redirected) throw new Error(response.statusText);
      const page = new DOMParser().parseFromString(await response.text(), "text/html");
      // A first chart needs its scripts.
      if (page.querySelector(".chart") && !document.querySelector("script[src*=plotly]")) return location.reload();
      update(main, page.getElementById("main"));
      document.title = page.title;
      document.dispatchEvent(new Event("whyscale:refreshed"));
    } catch {
      document.getElementById("offline").hidden = false;
    }
  }

  let timer;
  async function tick() {
    clearTimeout(timer);
    if (!document.hidden) await refresh();
    schedule();
  }
  function schedule() {
    clearTimeout(timer);
    if (main.dataset.refresh) timer = setTimeout(tick, main.dataset.refresh * 1000);
  }
  if (main.dataset.refresh) document.addEventListener("visibilitychange", tick);
  schedule();
})();
