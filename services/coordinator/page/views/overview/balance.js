// How many labels each class has. It is also the map's legend.

import { bar, button, card, h, whenChanged } from "../../core/dom.js";
import { number } from "../../core/words.js";
import { swatch } from "../../parts/class_picker.js";

export function balanceCard(project, { browse, highlight }, signal) {
  const list = h(".balance");
  const show = whenChanged(list, (classes) => {
    const most = Math.max(1, ...classes.map((one) => one.labeled));
    const row = ({ name, labeled }) => {
      const [on, off] = [() => highlight(name), () => highlight(null)];
      const pointing = { onmouseenter: on, onfocus: on, onmouseleave: off, onblur: off };
      const content = [
        swatch(project, name),
        h("span.name", name),
        bar(labeled / most, project.colour(name)),
        h("span.count", number(labeled)),
      ];
      return button(".quiet", () => browse(name), pointing, content);
    };
    return classes.length ? classes.map(row) : h("p.muted", "No classes yet.");
  });
  project.watch(() => show(project.balance), signal);
  return card("Class balance", h(".scrolling", list));
}
