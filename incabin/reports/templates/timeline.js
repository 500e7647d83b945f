for (const timeline of document.querySelectorAll(".timeline")) {
  const length = Number(timeline.dataset.length);
  const lanes = [...timeline.querySelectorAll("svg")];
  const ticks = timeline.querySelector(".ticks");
  let start, width, dragged = null;

  const label = (time, step) => {
    if (timeline.dataset.timed === "0") return `frame ${Math.round(time)}`;
    const decimals = step < 1 ? 1 : 0;
    return `${Math.floor(time / 60)}:${(time % 60).toFixed(decimals).padStart(2 + 2 * decimals, "0")}`;
  };

  const show = (from, span) => {
    width = Math.min(length, Math.max(2, span));
    start = Math.max(0, Math.min(length - width, from));
    for (const lane of lanes) lane.setAttribute("viewBox", `${start} 0 ${width} 100`);
    const step = [0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600].find(s => width / s <= 10) ?? width / 5;
    ticks.replaceChildren();
    for (let time = Math.ceil(start / step) * step; time < start + 0.97 * width; time += step) {
      const tick = ticks.appendChild(document.createElement("span"));
      tick.textContent = label(time, step);
      tick.style.left = `${100 * (time - start) / width}%`;
    }
  };

  const timeAt = event => {
    const box = ticks.getBoundingClientRect();
    return start + width * (event.clientX - box.left) / box.width;
  };

  for (const button of timeline.querySelectorAll("button")) {
    const zoom = Number(button.dataset.zoom ?? 1), pan = Number(button.dataset.pan ?? 0);
    button.onclick = () => show(start + width * (pan + (1 - zoom) / 2), width * zoom);
  }
  for (const lane of lanes) lane.onpointerdown = event => { dragged = timeAt(event); };
  document.addEventListener("pointerup", event => {
    const span = dragged === null ? 0 : Math.abs(timeAt(event) - dragged);
    if (span > width / 100) show(Math.min(dragged, timeAt(event)), span);
    dragged = null;
  });
  show(0, length);
}
