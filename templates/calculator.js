// The calculator. The model comes as steps of arithmetic, in which NaN is a missing value.
{
  const root = document.currentScript.parentElement;
  const form = root.querySelector("form");
  const model = JSON.parse(root.querySelector('script[type="application/json"]').textContent);
  const DAY = 86400000;

  const unlessMissing = (result, ...operands) => (operands.includes(NaN) ? NaN : +result);
  const compare = (test) => (a, b) => unlessMissing(test(a, b), a, b);
  const same = (x) => x;
  const { exp, log, log2, log10, sqrt, abs, floor, atan, pow, min, max, hypot } = Math;
  const operations = {
    exp, log, log2, log10, sqrt, abs, floor, atan,
    "==": compare((a, b) => a === b),
    "!=": compare((a, b) => a !== b),
    "<": compare((a, b) => a < b),
    "<=": compare((a, b) => a <= b),
    ">": compare((a, b) => a > b),
    ">=": compare((a, b) => a >= b),
    sum: (...terms) => terms.reduce((a, b) => a + b),
    neg: (x) => -x,
    "*": (a, b) => a * b,
    "/": (a, b) => a / b,
    "^": pow,
    and: (...sides) => (sides.includes(0) ? 0 : unlessMissing(1, ...sides)),
    or: (...sides) => (sides.includes(1) ? 1 : unlessMissing(0, ...sides)),
    not: (x) => 1 - x,
    true: (x) => +(x === 1),
    finite: (x) => +Number.isFinite(x),
    valid: (x) => +(abs(x) !== Infinity),
    absent: (x) => +Number.isNaN(x),
    indicator: same,
    case: (...parts) => {
      for (let at = 0; at + 1 < parts.length; at += 2) if (parts[at]) return parts[at + 1];
      return parts.length % 2 ? parts.at(-1) : NaN;
    },
  };

  // Every step's value, with the step at `place` set to `setting`.
  const run = (row, place, setting) => {
    const found = [];
    for (const [op, places, value] of model.steps) {
      const operands = places.map((at) => found[at]);
      if (found.length === place) found.push(setting);
      else if (op === "number" || op === "estimate") found.push(Number(value));
      else if (op === "column" || op === "label") found.push(row.get(value));
      else if (op === "in") found.push(unlessMissing(value.includes(operands[0]), ...operands));
      else found.push(operations[op](...operands));
    }
    return found;
  };

  // Adds rows of a root, each times its step's value, to `sum`.
  const added = (sum, terms, found, slope = 1) => {
    for (const [part, line] of terms) {
      line.forEach((x, column) => (sum[column] = (sum[column] ?? 0) + slope * found[part] * x));
    }
    return sum;
  };

  const interpolated = (share) => {
    const place = share * (model.critical.length - 1);
    const [low, high] = model.critical.slice(floor(place)).map(Number);
    return low * (high / low) ** (place % 1);
  };

  const critical = (found) => {
    if (!model.weighed.length) {
      // After imputation it rises with the share of a row's variance that lies between imputations.
      const size = (terms) => hypot(...added([], terms, found));
      const ratios = model.between.map((own, at) => size(own) / size(model.sources[at][1]) || 0);
      return interpolated(max(0, ...ratios) ** 2);
    }
    const parts = added([], model.weighed[0], found);
    if (!model.slopes) {
      // Between-within: that of the coefficients on which the prediction mainly rests.
      const least = 0.25 * max(...parts.map(abs));
      return max(...model.critical.filter((_, at) => abs(parts[at]) >= least));
    }
    // Satterthwaite's: the table is by half the reciprocal of the degrees of freedom.
    const dot = (line) => line.reduce((sum, x, at) => sum + x * parts[at], 0);
    const changes = model.slopes.map((matrix) => dot(matrix.map(dot)));
    return interpolated((hypot(...changes) / dot(parts) / 2) ** 2 || 0);
  };

  // By the delta method, on the scale where intervals are symmetric.
  const standardErrors = (row, found) => {
    const errors = model.linked.map(() => []);
    for (const [source, terms] of model.sources) {
      const step = 1e-5 + 1e-7 * abs(found[source]);
      const [up, down] = [step, -step].map((move) => run(row, source, found[source] + move));
      model.linked.forEach((at, which) => {
        added(errors[which], terms, found, (up[at] - down[at]) / (2 * step));
      });
    }
    return errors.map((own) => (own.length ? hypot(...own) : NaN));
  };

  const bounds = (row, centre, margin) => {
    const [argument, inverse] = model.inverse;
    const [lowest, highest] = model.range.map(Number);
    return [-1, 1]
      .map((side) => centre + side * margin)
      .map((end) => (model.breaksAtZero && end * centre < 0 ? 0 * centre : end))
      .map((end) => min(max(run(row, argument, end)[inverse], lowest), highest))
      .sort((a, b) => a - b);
  };

  const shown = (x) => {
    if (!model.isRisk) {
      const digits = { maximumSignificantDigits: max(4, 2 + floor(log10(min(abs(x), 1e15)))) };
      return x.toLocaleString("en", digits).replace("-", "−");
    }
    return x < 0.0005 ? "<0.1%" : x > 0.9995 ? ">99.9%" : `${(100 * x).toFixed(1)}%`;
  };

  const update = () => {
    const [row, unreadable, empty, outside] = [new Map(), [], [], []];
    for (const label of form.querySelectorAll("label")) {
      const control = label.querySelector("input, select");
      const title = label.firstElementChild.textContent;
      let value = control.valueAsNumber / (control.type === "date" ? DAY : 1);
      if (control.options) value = JSON.parse(control.value) ?? NaN;
      else if (control.validity.badInput) unreadable.push(title);
      else if (Number.isNaN(value)) empty.push(title);
      else {
        const [low, high] = JSON.parse(control.dataset.span);
        const slack = 1e-4 * (high - low); // the ends are shown rounded
        if (value < low - slack || value > high + slack) outside.push(title);
      }
      row.set(JSON.parse(label.dataset.name), value);
    }
    const found = run(row);
    const errors = standardErrors(row, found);
    const means = model.means.map((at) => (unreadable.length ? NaN : found[at]));
    // A formula such as is.na(x) gives an empty field a meaning.
    const lacking = means.includes(NaN) ? [...unreadable, ...empty] : [];
    form.querySelectorAll("output").forEach((output, which) => {
      const mean = means[which];
      const ends = bounds(row, found[model.linked[which]], critical(found) * errors[which]);
      const isKnown = Number.isFinite(mean);
      output.textContent = isKnown ? shown(mean) : "–";
      output.dataset.values = [mean, ...ends].join(" ");
      output.nextElementSibling.textContent =
        isKnown && !ends.includes(NaN) ? `${model.level} CI ${ends.map(shown).join(" to ")}` : "";
    });
    let warning = "";
    if (lacking.length) warning = `Enter ${lacking.join(", ")}.`;
    else if (!means.every(Number.isFinite)) warning = "The model gives no prediction for these values.";
    else if (outside.length) warning = `Outside the range of the model's data: ${outside.join(", ")}. The prediction may be far off.`;
    form.querySelector(".warning").textContent = warning;
  };

  form.addEventListener("input", update);
  form.addEventListener("submit", (event) => event.preventDefault());
  update();
  form.hidden = false;
}
