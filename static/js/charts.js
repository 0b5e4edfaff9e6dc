// Draws each {% chart %}. Plotly is large, so it is fetched only by pages that have one.
"use strict";
{
  const source = document.currentScript.dataset.plotly;
  let plotly = window.Plotly; // A downloaded report carries it, and has no htmx.
  const load = () =>
    (plotly ??= new Promise((onload) =>
      document.head.append(Object.assign(document.createElement("script"), { src: source, onload })),
    ));

  const config = {
    // The default toolbar has a button that uploads the chart, and its patients, to Plotly's cloud.
    showSendToCloud: false,
    displaylogo: false,
    modeBarButtons: [["zoom2d", "pan2d", "resetScale2d", "toImage"]],
    responsive: true,
  };
  const axis = { automargin: true, ticklabelstandoff: 4, gridcolor: "#e8ecef", zerolinecolor: "#dbe1e6", title: { standoff: 8 } };
  const template = {
    layout: {
      font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: "#3d4a56" },
      colorway: ["#1f6497", "#c2570c", "#2b7a4b", "#8593a0"],
      margin: { l: 8, r: 16, t: 24, b: 8 },
      legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
      hoverlabel: { align: "left", namelength: -1 },
      xaxis: axis,
      yaxis: axis,
    },
  };

  async function drawCharts(root) {
    for (const plot of root.querySelectorAll("[data-figure]")) {
      const { data, layout } = JSON.parse(plot.dataset.figure);
      await load();
      await Plotly.newPlot(plot, data, { template, ...layout }, config);
      const field = document.getElementById(plot.closest("[data-picks-into]")?.dataset.picksInto);
      if (field) plot.on("plotly_click", ({ points }) => (field.value = points[0].customdata));
      if (data.some(({ meta }) => meta?.link))
        plot.on("plotly_click", ({ points: [it] }) => location.assign(it.data.meta.link + it.customdata));
      plot.dataset.drawn = "";
    }
  }

  if (window.htmx) htmx.onLoad(drawCharts);
  else drawCharts(document);
  document.addEventListener("htmx:beforeCleanupElement", ({ target }) => {
    if (target.matches?.("[data-drawn]")) Plotly.purge(target);
  });
}
