// Draws the figure that the server put in the page, in the theme's colours.
"use strict";

(() => {
  const MARGIN = { l: 52, r: 12, t: 8, b: 40 };
  // showSendToCloud would add a button that uploads the chart to Plotly's servers.
  const CONFIG = { displayModeBar: false, showSendToCloud: false, responsive: true, showTips: false, doubleClick: false };
  const AXIS = { gridcolor: "var(--line)", linecolor: "var(--line)", zeroline: false, title: { font: { size: 12 } } };

  function colour(token) {
    const probe = document.body.appendChild(document.createElement("i"));
    probe.style.color = token;
    const resolved = getComputedStyle(probe).color;
    probe.remove();
    return resolved;
  }

  function themed(figure) {
    const isToken = (key, value) => key.endsWith("color") && String(value).startsWith("var(");
    return JSON.parse(JSON.stringify(figure), (key, value) => (isToken(key, value) ? colour(value) : value));
  }

  function styled({ data, layout }) {
    const family = getComputedStyle(document.body).fontFamily;
    const common = {
      template: { layout: { xaxis: { ...AXIS, hoverformat: "%b %d %H:%M:%S", tickangle: 0 }, yaxis: AXIS } },
      margin: MARGIN,
      font: { family, size: 12, color: "var(--muted)" },
      paper_bgcolor: "rgba(0,0,0,0)",
      plot_bgcolor: "rgba(0,0,0,0)",
      showlegend: true,
      legend: { orientation: "h", x: 0, y: 1.02, yanchor: "bottom", traceorder: "normal", font: { color: "var(--text)" } },
      hoverlabel: { bgcolor: "var(--surface)", bordercolor: "var(--line-strong)", font: { family, color: "var(--text)" } },
      hovermode: "closest",
      // On a touch screen a drag must scroll the page.
      dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
      uirevision: "kept",
    };
    return themed({ data, layout: { ...common, ...layout } });
  }

  const withoutZone = (text) => Date.parse(`${text.replace(" ", "T")}Z`);
  const plainText = (escaped) => new DOMParser().parseFromString(escaped, "text/html").body.textContent;
  const element = (tag, text) => Object.assign(document.createElement(tag), { textContent: text });

  // plotly's own hover only knows a line's corners. This gives every line's value wherever the pointer is.
  function showValues(plot, readout, event) {
    const box = plot.getBoundingClientRect();
    const [x, y] = [event.clientX - box.left, event.clientY - box.top];
    const share = (x - MARGIN.l) / (box.width - MARGIN.l - MARGIN.r);
    readout.hidden = share < 0 || share > 1 || plot.dataset.overMarker === "true" || !event.target.closest(".draglayer");
    if (readout.hidden) return;
    const [start, end] = plot.layout.xaxis.range.map(withoutZone);
    const moment = new Date(start + share * (end - start)).toISOString().slice(0, 19).replace("T", " ");
    const lines = plot.data.filter((trace) => trace.line?.shape === "hv" && trace.visible !== "legendonly");
    const cells = lines.flatMap((trace) => [
      element("span", plainText(trace.name)),
      element("b", trace.y[trace.x.findLastIndex((at) => at <= moment)] ?? "not seen"),
    ]);
    readout.replaceChildren(element("span", moment), ...cells);
    readout.style.left = `${share > 0.6 ? x - readout.offsetWidth - 14 : x + 18}px`;
    readout.style.top = `${Math.min(y + 12, box.height - readout.offsetHeight)}px`;
  }

  function openRecord(path) {
    const url = new URL(path, location);
    for (const [name, value] of new URL(location).searchParams) url.searchParams.set(name, value);
    location.assign(url);
  }

  function zoom(change, offset) {
    if (!change["xaxis.range[0]"]) return;
    const url = new URL(location);
    for (const name of ["range", "page"]) url.searchParams.delete(name);
    url.searchParams.set("since", change["xaxis.range[0]"].slice(0, 19).replace(" ", "T") + offset);
    url.searchParams.set("until", change["xaxis.range[1]"].slice(0, 19).replace(" ", "T") + offset);
    location.assign(url);
  }

  function listen(plot) {
    const readout = plot.appendChild(Object.assign(document.createElement("div"), { className: "readout", hidden: true }));
    const hover = (point) => {
      plot.dataset.overMarker = Boolean(point?.text);
      plot.classList.toggle("over-link", Boolean(point?.customdata));
      if (point?.text) readout.hidden = true;
    };
    plot.addEventListener("pointermove", (event) => showValues(plot, readout, event));
    plot.addEventListener("pointerleave", () => (readout.hidden = true));
    plot.on("plotly_hover", ({ points }) => hover(points[0]));
    plot.on("plotly_unhover", () => hover(null));
    plot.on("plotly_click", ({ points }) => points[0].customdata && openRecord(points[0].customdata));
    plot.on("plotly_relayout", (change) => zoom(change, plot.layout.meta.offset));
  }

  async function draw() {
    for (const chart of document.querySelectorAll(".chart")) {
      const plot = chart.querySelector(".plot");
      const { data, layout } = styled(JSON.parse(chart.querySelector("script").textContent));
      const isNew = !plot.data;
      await Plotly.react(plot, data, layout, CONFIG);
      if (isNew) listen(plot);
      plot.dataset.drawn = "true";
    }
  }

  for (const name of ["whyscale:theme", "whyscale:refreshed"]) document.addEventListener(name, draw);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);
  draw();
})();
