// The cutoff slider. Every stop's numbers come with the page, so nothing is computed here.
for (const explorer of document.querySelectorAll(".explorer")) {
  const slider = explorer.querySelector("input");
  if (!slider) continue;
  const stops = JSON.parse(explorer.querySelector("script").textContent);
  const cells = explorer.querySelectorAll("td");
  const move = (name, x, y) =>
    explorer.querySelector(`[id$="-${name}"]`)?.setAttribute("transform", `translate(${x} ${y})`);

  const show = () => {
    const stop = stops[slider.valueAsNumber];
    stop.cells.forEach(([text, left, right], place) => {
      cells[place].textContent = text;
      cells[place].style.paddingInline = `${left + 0.6}ch ${right + 0.6}ch`;
    });
    explorer.querySelector("output").textContent = stop.text;
    slider.setAttribute("aria-valuetext", stop.text);
    move("cutoff-point", ...stop.point);
    move("cutoff-line", stop.line, 0);
  };
  slider.addEventListener("input", show);
  slider.hidden = false;
  show();
}
