// Text reaches the page only as text nodes. The page's policy forbids every way of parsing it as HTML.
"use strict";

// Rows are built only this far beyond those in view.
const SPARE_ROWS = 40;
// A graph up to this size starts unfolded, and a group up to this size unfolds for a risk in it.
const SMALL = 30;
// The details name this many of a row's nearest ancestors.
const PATH_LENGTH = 8;
const RISKS = ["unknown", "warning", "danger"];

const byId = (id) => document.getElementById(id);
const number = (n) => n.toLocaleString("en");

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

// link adds to each row what follows from its place. Parents come before their children, so nothing recurses.
function link(nodes) {
  nodes.forEach((node, index) => {
    const parent = nodes[node.parent];
    const { kind = "", name = "", edge = "", badges = [], facts = [] } = node;
    Object.assign(node, { index, parent, kind, name, edge, badges, facts });
    node.depth = parent ? parent.depth + 1 : 0;
    node.risk = RISKS.indexOf(node.tone);
    node.words = [`${kind || edge}/${name}`, ...badges.map((b) => b.text), ...facts.map((f) => f.value)].join("\n").toLowerCase();
    Object.assign(node, { end: index + 1, objectsBelow: 0, risksBelow: 0, worstBelow: -1 });
  });
  for (const node of nodes.toReversed()) {
    const parent = node.parent;
    if (!parent) continue;
    parent.end = Math.max(parent.end, node.end);
    parent.objectsBelow += node.objectsBelow + (node.kind && !node.members ? 1 : 0);
    parent.risksBelow += node.risksBelow + (node.risk >= 0 ? 1 : 0);
    parent.worstBelow = Math.max(parent.worstBelow, node.worstBelow, node.risk);
  }
  return nodes;
}

// Outline is which rows are folded, filtered and found. It knows nothing of the page.
class Outline {
  constructor(nodes) {
    this.nodes = nodes;
    this.terms = [];
    this.matches = [];
    this.onlyRisks = false;
    for (const node of nodes) {
      node.kept = true;
      node.open = node.members
        ? node.risksBelow > 0 && node.members <= SMALL
        : node.risksBelow > 0 || node.depth === 0 || nodes.length <= SMALL;
    }
    this.list();
  }

  // narrow keeps the matches, the way to them and what is below them.
  narrow(query, onlyRisks) {
    const wasNarrow = this.isNarrow;
    this.terms = query.toLowerCase().split(/\s+/).filter(Boolean);
    this.onlyRisks = onlyRisks;
    for (const node of this.nodes) {
      // A search unfolds rows, and its end folds them again.
      if (wasNarrow) node.open = node.wasOpen;
      node.wasOpen = node.open;
      node.found = !node.members && (!onlyRisks || node.risk >= 0) && this.terms.every((term) => node.words.includes(term));
      node.inFound = node.found || (!onlyRisks && Boolean(node.parent?.inFound));
      node.leadsToFound = false;
    }
    for (const node of this.nodes.toReversed()) {
      node.kept = !this.isNarrow || node.inFound || node.leadsToFound;
      if (!this.isNarrow || !node.parent || !(node.found || node.leadsToFound)) continue;
      node.parent.leadsToFound = node.parent.open = true;
    }
    this.matches = this.terms.length > 0 ? this.nodes.filter((node) => node.found) : [];
    this.list();
  }

  get isNarrow() {
    return this.terms.length > 0 || this.onlyRisks;
  }

  hasChildren(node) {
    return this.onlyRisks ? node.leadsToFound : node.end > node.index + 1;
  }

  reveal(node) {
    for (let above = node.parent; above; above = above.parent) above.open = true;
    this.list();
  }

  setOpen(nodes, open) {
    for (const node of nodes) node.open = open;
    this.list();
  }

  // list finds the rows that a reader can scroll to, and numbers each among its siblings.
  list() {
    this.rows = [];
    this.siblings = new Map();
    for (let i = 0; i < this.nodes.length; ) {
      const node = this.nodes[i];
      if (node.kept) {
        node.at = this.rows.push(node) - 1;
        node.position = (this.siblings.get(node.parent) ?? 0) + 1;
        this.siblings.set(node.parent, node.position);
      }
      i = node.kept && node.open ? i + 1 : node.end;
    }
  }

  // nearest is the row itself if it is listed, or else the closest one that stands for it.
  nearest(node) {
    while (node && this.rows[node.at] !== node) node = node.parent;
    return node ?? this.rows[0];
  }
}

function badge({ tone, text }) {
  const sign = element("span", "sign");
  sign.ariaHidden = "true";
  return element("span", `badge ${tone}`, ...(tone === "neutral" ? [] : [sign]), text);
}

// marked is text with the first of the terms that it has highlighted.
function marked(text, terms) {
  const lower = text.toLowerCase();
  const term = terms.flatMap((t) => t.split("/")).find((t) => t && lower.includes(t));
  if (!term) return [text];
  const start = lower.indexOf(term);
  const end = start + term.length;
  return [text.slice(0, start), element("mark", "", text.slice(start, end)), text.slice(end)];
}

const nameOf = (node) => (node.members ? `× ${number(node.members)}` : node.name);
const titleOf = (node) => `${node.kind || node.edge} ${nameOf(node)}`.trim();

function describe(node, terms) {
  const parts = [element("h3", "", titleOf(node)), element("div", "badges", ...node.badges.map(badge))];
  const facts = [...node.facts];
  if (node.objectsBelow > 0) facts.push({ label: "Objects below it", value: number(node.objectsBelow) });
  const list = element("dl");
  for (const fact of facts) list.append(element("dt", "", fact.label), element("dd", "", ...marked(fact.value, terms)));
  parts.push(list);

  const path = element("ol");
  let above = node.parent;
  for (; above && path.childElementCount < PATH_LENGTH; above = above.parent) {
    if (above.members) continue;
    const button = element("button", "", titleOf(above));
    button.dataset.row = above.index;
    path.prepend(element("li", "", button));
  }
  if (above) path.prepend(element("li", "tally", `${number(above.depth + 1)} more above`));
  if (path.childElementCount > 0) parts.push(element("h4", "", "Reached through"), path);
  return parts;
}

// Tree draws an outline. The focus stays on the tree and aria-activedescendant names the row, since rows come and go.
class Tree {
  constructor(outline) {
    this.outline = outline;
    this.box = byId("tree");
    this.canvas = byId("rows");
    this.box.addEventListener("scroll", () => this.paintIfMoved());
    this.box.addEventListener("click", (event) => this.click(event));
    this.box.addEventListener("keydown", (event) => this.press(event));
    addEventListener("resize", () => this.paint());
    const worst = outline.rows.reduce((a, b) => (b.risk > a.risk ? b : a));
    this.select(worst.at < SMALL / 2 ? worst : outline.rows[0]);
  }

  select(wanted) {
    const node = (this.current = this.outline.nearest(wanted));
    this.canvas.style.setProperty("--count", this.outline.rows.length);
    byId("nothing").hidden = Boolean(node);
    byId("details").replaceChildren(...(node ? describe(node, this.outline.terms) : []));
    if (node) {
      const height = this.rowHeight;
      const top = node.at * height;
      this.box.scrollTop = Math.min(Math.max(this.box.scrollTop, top + height - this.box.clientHeight), top);
    }
    this.paint();
    this.onSelect?.();
  }

  get rowHeight() {
    return this.canvas.getBoundingClientRect().height / this.outline.rows.length || 1;
  }

  get firstInView() {
    return Math.floor(this.box.scrollTop / this.rowHeight);
  }

  get rowsInView() {
    return Math.ceil(this.box.clientHeight / this.rowHeight);
  }

  paintIfMoved() {
    if (Math.abs(this.firstInView - this.paintedAt) > SPARE_ROWS / 2) this.paint();
  }

  paint() {
    const first = (this.paintedAt = this.firstInView);
    const rows = this.outline.rows.slice(Math.max(first - SPARE_ROWS, 0), first + this.rowsInView + SPARE_ROWS);
    if (this.current && !rows.includes(this.current)) rows.push(this.current);
    const levels = Number(getComputedStyle(this.box).getPropertyValue("--levels"));
    this.canvas.replaceChildren(...rows.map((node) => this.row(node, levels)));
    if (this.current) this.box.setAttribute("aria-activedescendant", `row-${this.current.index}`);
    else this.box.removeAttribute("aria-activedescendant");
  }

  row(node, levels) {
    const { outline } = this;
    const terms = node.found ? outline.terms : [];
    const label = element("span", "label");
    if (node.depth > levels) label.append(element("span", "level", `level ${number(node.depth + 1)} ·`), " ");
    if (node.edge && !node.parent?.members) label.append(element("span", "edge", node.edge), " ");
    if (node.kind) label.append(element("span", "kind", ...marked(node.kind, terms)), " ");
    label.append(element("span", "name", ...marked(nameOf(node), terms)));
    label.title = titleOf(node);

    const badges = element("span", "badges", ...node.badges.map(badge));
    const folds = outline.hasChildren(node);
    if (folds && !node.open) {
      if (node.risksBelow > 0) badges.append(badge({ tone: RISKS[node.worstBelow], text: `${number(node.risksBelow)} flagged inside` }));
      if (node.objectsBelow > (node.members ?? 0)) badges.append(element("span", "tally", `${number(node.objectsBelow)} inside`));
    }

    const row = element("div", "row", element("span", "indent"), element("span", "twist"), element("span", "line", label, " ", badges));
    row.id = `row-${node.index}`;
    row.dataset.index = node.index;
    row.setAttribute("role", "treeitem");
    row.setAttribute("aria-level", node.depth + 1);
    row.setAttribute("aria-posinset", node.position);
    row.setAttribute("aria-setsize", outline.siblings.get(node.parent));
    row.setAttribute("aria-selected", node === this.current);
    if (folds) row.setAttribute("aria-expanded", node.open);
    row.style.setProperty("--at", node.at);
    row.style.setProperty("--depth", node.depth);
    return row;
  }

  click(event) {
    const node = this.outline.nodes[event.target.closest(".row")?.dataset.index];
    if (!node) return;
    // A group has no details worth a click of its own.
    if (event.target.closest(".twist") || node.members || event.detail === 2) this.outline.setOpen([node], !node.open);
    this.select(node);
  }

  press(event) {
    const { outline, current: node } = this;
    if (!node || event.altKey || event.ctrlKey || event.metaKey) return;
    const move = (by) => outline.rows[Math.min(Math.max(node.at + by, 0), outline.rows.length - 1)];
    const fold = (open) => (outline.setOpen([node], open), node);
    const folds = outline.hasChildren(node);
    const act = {
      ArrowDown: () => move(1),
      ArrowUp: () => move(-1),
      PageDown: () => move(this.rowsInView - 1),
      PageUp: () => move(1 - this.rowsInView),
      Home: () => move(-Infinity),
      End: () => move(Infinity),
      ArrowRight: () => (folds && node.open ? move(1) : fold(true)),
      ArrowLeft: () => (folds && node.open ? fold(false) : (node.parent ?? node)),
      Enter: () => fold(!node.open),
      " ": () => fold(!node.open),
    }[event.key];
    if (!act) return;
    event.preventDefault();
    this.select(act());
    this.scrollPage();
  }

  // scrollPage brings the selected row into the window, of which the tree may fill only a part.
  scrollPage() {
    if (this.current) byId(`row-${this.current.index}`).scrollIntoView({ block: "nearest" });
  }
}

function connectTools(outline, tree) {
  const search = byId("search");
  const filter = byId("filter");

  function narrow() {
    outline.narrow(search.value, filter.checked);
    if (!outline.isNarrow && tree.current) outline.reveal(tree.current);
    tree.select(outline.matches[0] ?? tree.current);
  }

  function show(node) {
    outline.reveal(node);
    tree.select(node);
  }

  function step(forward) {
    const { matches } = outline;
    if (matches.length === 0) return;
    const from = tree.current.index;
    show(forward ? (matches.find((m) => m.index > from) ?? matches[0]) : (matches.findLast((m) => m.index < from) ?? matches.at(-1)));
  }

  tree.onSelect = () => {
    const total = outline.matches.length;
    const place = outline.matches.indexOf(tree.current) + 1;
    const count = place > 0 ? `${number(place)} of ${number(total)}` : `${number(total)} found`;
    byId("matches").value = outline.terms.length > 0 ? count : "";
    byId("next").disabled = byId("previous").disabled = total === 0;
  };

  search.addEventListener("input", narrow);
  filter.addEventListener("change", narrow);
  byId("next").addEventListener("click", () => step(true));
  byId("previous").addEventListener("click", () => step(false));
  for (const [id, open] of [["unfold", true], ["fold", false]]) {
    byId(id).addEventListener("click", () => {
      outline.setOpen(outline.nodes, open);
      tree.select(tree.current);
    });
  }

  search.addEventListener("keydown", (event) => {
    if (event.isComposing) return;
    if (event.key === "Enter") step(!event.shiftKey);
    else if (event.key === "ArrowDown") tree.box.focus();
    else return;
    event.preventDefault();
  });
  byId("graph").addEventListener("keydown", (event) => {
    if (event.key !== "Escape" || event.isComposing) return;
    search.value = "";
    narrow();
    tree.box.focus();
  });
  document.addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target === search || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    byId("graph").scrollIntoView();
    search.focus();
    search.select();
  });

  // Findings and the details both point at rows.
  document.addEventListener("click", (event) => {
    const node = outline.nodes[event.target.closest("[data-row]")?.dataset.row];
    if (!node) return;
    if (!node.kept) {
      search.value = "";
      filter.checked = false;
      narrow();
    }
    show(node);
    byId("graph").scrollIntoView();
    tree.box.focus({ preventScroll: true });
    tree.scrollPage();
  });
}

async function copy(button) {
  const code = button.previousElementSibling;
  // Where the clipboard is refused, the selection is left for the reader to copy.
  getSelection().selectAllChildren(code);
  try {
    await navigator.clipboard.writeText(code.textContent);
    button.textContent = "Copied";
  } catch {
    button.textContent = "Selected";
  }
}

document.documentElement.classList.add("script");
for (const button of document.querySelectorAll(".copy")) {
  button.addEventListener("click", () => copy(button));
  button.addEventListener("blur", () => (button.textContent = "Copy"));
}
if (byId("graph")) {
  const outline = new Outline(link(JSON.parse(byId("data").textContent)));
  connectTools(outline, new Tree(outline));
}
