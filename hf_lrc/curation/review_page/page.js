// The review page. row_view.py documents `data.rows` and `data.layouts`, and concept_tree.py `data.vocabularies`.
// Text from the data is only ever inserted as text nodes.

const getElement = (id) => document.getElementById(id);
const data = JSON.parse(getElement("data").textContent);
const STORAGE_KEY = `hf-lrc-review:${getElement("data").dataset.reviewId}`;
const STATUSES = ["undecided", "accepted", "rejected", "skipped"];
const ACCEPT_CELLS = { accepted: "yes", rejected: "no" };
const MAX_VISIBLE_ANCESTORS = 3; // Leaves room for the children of a deep concept.
const MAX_PATH_LENGTH = 60; // The same limit as in Hierarchy.get_path.

function createElement(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children.filter(Boolean));
  return element;
}

const createSpan = (className, text) => text && createElement("span", className, text);
const formatCount = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const foldText = (text) =>
  text
    .normalize("NFKD")
    .replace(/[\u0300-\u036f]/g, "")
    .toLowerCase();
const splitQuery = (query) => foldText(query).split(/\s+/).filter(Boolean);
const showStatus = (message) => (getElement("status").textContent = message);

function groupBy(items, getKey) {
  const groups = new Map();
  for (const item of items) {
    const key = getKey(item);
    if (key !== undefined) (groups.get(key) ?? groups.set(key, []).get(key)).push(item);
  }
  return groups;
}

// Vocabularies

class Vocabulary {
  constructor(content) {
    Object.assign(this, content);
    this.children = this.labels.map(() => []);
    this.parents.forEach((parents, child) => parents.forEach((parent) => this.children[parent].push(child)));
  }

  /** Return the concepts from the top to `concept`, following first parents. */
  getPath(concept) {
    const path = [];
    while (concept !== undefined && path.length < MAX_PATH_LENGTH) {
      path.unshift(concept);
      concept = this.parents[concept].find((parent) => !path.includes(parent));
    }
    return path;
  }

  formatPath(path) {
    return path.map((concept) => this.labels[concept]).join(" > ");
  }

  /** Return the values of the placeholders in `Action.cells`. */
  getPlaceholders(concept) {
    const path = this.formatPath(this.getPath(concept));
    const [id, reference] = [this.ids[concept] ?? path, this.references[concept] ?? path];
    return { $label: this.labels[concept], $path: path, $id: id, $reference: reference };
  }

  /** Return the concepts whose labels or id contain every word of `query`, with the shortest label matches first. */
  searchConcepts(query) {
    this.searchTexts ??= this.labels.map((label, concept) =>
      foldText([label, ...(this.synonyms[concept] ?? []), this.ids[concept] ?? ""].join("\n")),
    );
    const words = splitQuery(query);
    const matches = [];
    this.searchTexts.forEach((text, concept) => {
      if (!words.every((word) => text.includes(word))) return;
      const labelEnd = text.indexOf("\n");
      matches.push({ concept, labelEnd, isIndirect: words.some((word) => text.indexOf(word) > labelEnd) });
    });
    matches.sort((first, second) => first.isIndirect - second.isIndirect || first.labelEnd - second.labelEnd);
    return matches.map((match) => match.concept);
  }
}

const vocabularies = data.vocabularies.map((content) => new Vocabulary(content));
const [firstVocabulary, lastVocabulary] = [vocabularies[0], vocabularies.at(-1)];

// Rows and decisions. A row's `edit` replaces the action, the concept and the text that the command proposed.

const rows = data.rows.map((row, index) =>
  Object.assign(row, { index, cells: data.cells[index], layout: data.layouts[row.layout], status: "undecided" }),
);
// A table that was reviewed before, such as one that `build` converts, has decisions already.
for (const row of rows) {
  const accept = row.cells[data.columns.indexOf("accept")];
  if (accept) row.status = Object.keys(ACCEPT_CELLS).find((status) => ACCEPT_CELLS[status] === accept) ?? "undecided";
}
const rowsByGroup = groupBy(rows, (row) => row.group);
const rowsByPair = groupBy(rows, (row) => row.pair);
const rowsBySubject = groupBy(rows, (row) => row.subject);
const undoStack = [];
let downloadedDecisions = serializeDecisions();

const getCell = (row, column) => row.cells[data.columns.indexOf(column)] ?? "";
const getProposal = (row) => row.edit ?? { action: row.action, concept: row.concept, text: row.text };
const getAction = (row, proposal = getProposal(row)) => row.layout.actions[proposal.action];
const takesConcept = (action) => ["parent", "concept"].includes(action?.argument);
const takesText = (action) => action?.argument === "text";
const listAcceptedAlternatives = (row) =>
  (rowsByGroup.get(row.group) ?? []).filter((other) => other !== row && other.status === "accepted");

function formatArgument(row, proposal = getProposal(row)) {
  const action = getAction(row, proposal);
  if (takesConcept(action)) return lastVocabulary.labels[proposal.concept] ?? "";
  return action?.argument ? (proposal.text ?? "").trim() : "";
}

function isComplete(row, proposal = getProposal(row)) {
  const action = getAction(row, proposal);
  return action !== undefined && (!action.argument || formatArgument(row, proposal) !== "");
}

function formatChange(row) {
  return isComplete(row) ? `${getAction(row).label} ${formatArgument(row)}`.trim() : "No change proposed";
}

/** Return the parent that `row` gives its subject once it is accepted, if any. */
function getNewParent(row) {
  const isMove = row.status === "accepted" && getAction(row).argument === "parent";
  return isMove ? getProposal(row).concept : undefined;
}

/** Return the parents of `concept` after the decisions so far. */
function listParents(concept) {
  let parents = firstVocabulary.parents[concept];
  for (const row of rowsBySubject.get(concept) ?? []) {
    const isReplaced = row.status === "accepted" && getAction(row).cells.length > 0;
    if (isReplaced || (row.status === "rejected" && row.layout.rejection_unlinks)) {
      parents = parents.filter((parent) => parent !== row.parent);
    }
    if (getNewParent(row) !== undefined) parents = [...parents, getNewParent(row)];
  }
  return parents;
}

function isAncestorOrSelf(ancestor, concept, getParents) {
  const visited = new Set([concept]);
  for (const node of visited) getParents(node).forEach((parent) => visited.add(parent));
  return visited.has(ancestor);
}

/** Return whether a link that `row` has added to `previousParents` is in a cycle that the vocabulary did not have. */
function createsCycle({ subject }, previousParents) {
  const getOriginalParents = (concept) => firstVocabulary.parents[concept];
  return listParents(subject).some((parent) => {
    if (previousParents.includes(parent) || !isAncestorOrSelf(subject, parent, listParents)) return false;
    return !(getOriginalParents(subject).includes(parent) && isAncestorOrSelf(subject, parent, getOriginalParents));
  });
}

/** Set the decision of `row`, and add the previous one to `undoStep`. Return false, with no change, on a cycle. */
function setDecision(row, status, edit, undoStep) {
  const previous = { status: row.status, edit: row.edit };
  const previousParents = vocabularies.length === 1 && row.subject !== undefined && listParents(row.subject);
  Object.assign(row, { status, edit });
  if (previousParents && createsCycle(row, previousParents)) {
    Object.assign(row, previous);
    return false;
  }
  undoStep.push([row, previous]);
  for (const other of rowsByPair.get(row.pair) ?? []) {
    if (other.status !== status) setDecision(other, status, other.edit, undoStep);
  }
  return true;
}

function serializeDecisions() {
  const statuses = rows.map((row) => STATUSES.indexOf(row.status)).join("");
  const edits = Object.fromEntries(rows.filter((row) => row.edit).map((row) => [row.index, row.edit]));
  return JSON.stringify({ statuses, edits });
}

function saveDecisions() {
  try {
    localStorage.setItem(STORAGE_KEY, JSON.stringify({ current: serializeDecisions(), downloadedDecisions }));
  } catch {
    getElement("storage-warning").hidden = false;
  }
}

function loadDecisions() {
  try {
    const stored = JSON.parse(localStorage.getItem(STORAGE_KEY));
    if (!stored) return;
    const { statuses, edits } = JSON.parse(stored.current);
    rows.forEach((row, index) => Object.assign(row, { status: STATUSES[statuses[index]], edit: edits[index] }));
    downloadedDecisions = stored.downloadedDecisions;
  } catch {
    getElement("storage-warning").hidden = false;
  }
}

// CSV

/** Equivalent to `escape_formula` in tables/cells.py, because `apply` removes exactly the apostrophes that it adds. */
function escapeFormula(text) {
  const trimmed = text.replace(/^[\p{White_Space}\x1c-\x1f]+/u, ""); // Python's `\s` differs from JavaScript's.
  const literal =
    /^[+-](\p{Nd}*[.,]?\p{Nd}+([eE][+-]?\p{Nd}+)?%?|[\p{L}\p{Nl}\p{No} '-]*)[\p{White_Space}\x1c-\x1f]*$/u;
  const isFormula = /^[=+\-@]/.test(trimmed) || /^[\t\r]/.test(text);
  return isFormula && !literal.test(trimmed) ? `'${text}` : text;
}

function listOutputCells(row) {
  const changedCells = new Map([["accept", ACCEPT_CELLS[row.status] ?? ""]]);
  if (row.edit && row.status === "accepted") {
    const action = getAction(row);
    const values = takesConcept(action) ? lastVocabulary.getPlaceholders(row.edit.concept) : { $text: row.edit.text };
    for (const [column, value] of action.cells) changedCells.set(column, values[value] ?? value);
  }
  return data.columns.map((column, index) => changedCells.get(column) ?? row.cells[index]);
}

function downloadCsv() {
  const quoteCell = (cell) => (/[",\r\n]/.test(cell) ? `"${cell.replaceAll('"', '""')}"` : cell);
  const formatLine = (cells) => `${cells.map(escapeFormula).map(quoteCell).join(",")}\n`;
  const lines = [data.columns, ...rows.map(listOutputCells)].map(formatLine);
  // Excel reads CSV as UTF-8 only if it has a byte-order mark.
  const href = URL.createObjectURL(new Blob(["\ufeff", lines.join("")], { type: "text/csv" }));
  Object.assign(document.createElement("a"), { href, download: data.csvName }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  downloadedDecisions = serializeDecisions();
  saveDecisions();
  renderProgress();
  showStatus(`Downloaded ${data.csvName}. If the browser renamed the file, use that name in the command.`);
}

// Widgets

/** A listbox or tree that renders only its visible items and the selected one. */
class VirtualList {
  items = [];
  selectedIndex = -1;

  constructor(element, { renderItem, onSelect, onClick }) {
    Object.assign(this, { element, renderItem, onSelect, content: document.createElement("div") });
    this.content.role = "presentation";
    element.append(this.content);
    element.addEventListener("scroll", () => this.render());
    element.addEventListener("keydown", (event) => this.handleKey(event));
    element.addEventListener("click", (event) => {
      const item = event.target.closest(".item");
      if (item) this.selectIndex(Number(item.dataset.index));
      if (item) onClick?.(event);
    });
    new ResizeObserver(() => this.render()).observe(element);
  }

  get selectedItem() {
    return this.items[this.selectedIndex];
  }

  get itemHeight() {
    const remSize = parseFloat(getComputedStyle(document.documentElement).fontSize);
    return getComputedStyle(this.element).getPropertyValue("--item-height") * remSize;
  }

  setItems(items, selectedIndex) {
    this.items = items;
    this.content.style.height = `${items.length * this.itemHeight}px`;
    this.selectIndex(selectedIndex);
  }

  selectIndex(index) {
    const { element, itemHeight } = this;
    this.selectedIndex = index < this.items.length ? index : -1;
    const top = Math.max(this.selectedIndex, 0) * itemHeight;
    element.scrollTop = Math.min(top, Math.max(element.scrollTop, top + 2 * itemHeight - element.clientHeight));
    this.render();
    this.onSelect?.(this.selectedItem);
  }

  moveSelection(offset) {
    this.selectIndex(Math.max(0, Math.min(this.selectedIndex + offset, this.items.length - 1)));
  }

  handleKey(event) {
    const pageSize = Math.floor(this.element.clientHeight / this.itemHeight);
    const offsets = {
      ArrowDown: 1,
      ArrowUp: -1,
      PageDown: pageSize,
      PageUp: -pageSize,
      End: Infinity,
      Home: -Infinity,
    };
    if (!(event.key in offsets)) return;
    event.preventDefault();
    this.moveSelection(offsets[event.key]);
  }

  render() {
    const { element, itemHeight, selectedIndex } = this;
    const start = Math.max(0, Math.floor(element.scrollTop / itemHeight) - 10);
    const end = Math.min(this.items.length, start + Math.ceil(element.clientHeight / itemHeight) + 20);
    const indices = new Set(selectedIndex < 0 ? [] : [selectedIndex]);
    for (let index = start; index < end; index++) indices.add(index);
    const itemElements = [...indices]
      .sort((first, second) => first - second)
      .map((index) => {
        const item = Object.assign(createElement("div", "item"), { id: `${element.id}-${index}`, role: "option" });
        Object.assign(item, {
          ariaSelected: index === selectedIndex,
          ariaPosInSet: index + 1,
          ariaSetSize: this.items.length,
        });
        item.dataset.index = index;
        item.style.top = `${index * itemHeight}px`;
        this.renderItem(item, this.items[index]);
        return item;
      });
    this.content.replaceChildren(...itemElements);
    setActiveDescendant(element, this);
  }
}

function setActiveDescendant(element, list) {
  if (list.selectedIndex < 0) element.removeAttribute("aria-activedescendant");
  else element.setAttribute("aria-activedescendant", `${list.element.id}-${list.selectedIndex}`);
}

/** A collapsible tree of one vocabulary, with a search box and a description of the selected concept. */
class TreePane {
  constructor(element) {
    const [heading, input, card, button] = ["h2", "input", ".card-text", ".choose"].map((selector) =>
      element.querySelector(selector),
    );
    Object.assign(this, { element, heading, input, card, button });
    this.tree = new VirtualList(element.querySelector(".tree"), {
      renderItem: (item, node) => this.renderNode(item, node),
      onSelect: (node) => this.renderCard(node?.concept),
      onClick: (event) => (event.target.matches(".toggle") || event.detail === 2) && this.toggleNode(),
    });
    this.results = new VirtualList(element.querySelector(".results"), {
      renderItem: (item, concept) => item.append(...this.describeConcept(concept, "clipped").slice(0, 2)),
      onSelect: (concept) => this.renderCard(concept),
      onClick: () => this.revealResult(),
    });
    this.tree.element.addEventListener("keydown", (event) => this.handleTreeKey(event));
    input.addEventListener("input", () => this.renderResults());
    input.addEventListener("keydown", (event) => {
      if (event.key === "Enter" && !event.isComposing) this.revealResult();
      else if (input.value && !["Home", "End"].includes(event.key)) this.results.handleKey(event);
      setActiveDescendant(input, this.results);
    });
    button.addEventListener("click", () => this.view.onChoose(this.describedConcept));
  }

  /**
   * Show `view.vocabulary`, expanded along `view.path`, with `view.concept` selected. An empty heading hides the pane.
   * `view.marks` maps concepts to [class, badge]. `view.newChild` is a label to show under `view.concept`.
   */
  showView(view) {
    this.view = view;
    this.element.hidden = !view.heading;
    if (!view.heading) return;
    this.heading.textContent = view.heading;
    this.input.placeholder = "Search the tree";
    this.input.ariaLabel = `Search the tree: ${view.heading}`;
    this.revealPath(view.path, view.concept);
  }

  /** List the concepts of `path` before their siblings, so that it is visible without scrolling. */
  revealPath(path, selectedConcept) {
    let [before, after] = [[], []];
    for (let depth = 0; depth <= path.length; depth++) {
      const nodes = this.listChildNodes(before.at(-1), path[depth]);
      if (depth < path.length) before.push(nodes.shift());
      if (depth > 0) before[depth - 1].isExpanded = true;
      after = nodes.concat(after);
    }
    this.input.value = "";
    this.renderResults();
    this.tree.setItems(before.concat(after), path.indexOf(selectedConcept));
    this.tree.element.scrollTop = (this.tree.selectedIndex - MAX_VISIBLE_ANCESTORS) * this.tree.itemHeight;
    this.tree.render();
  }

  listChildNodes(parentNode, firstConcept) {
    const { vocabulary, newChild, concept } = this.view;
    let concepts = parentNode ? vocabulary.children[parentNode.concept] : vocabulary.roots;
    if (parentNode && newChild && parentNode.concept === concept) concepts = [undefined, ...concepts];
    if (firstConcept !== undefined) concepts = [firstConcept, ...concepts.filter((other) => other !== firstConcept)];
    const level = (parentNode?.level ?? 0) + 1;
    return concepts.map((concept, index) => ({ concept, level, position: index + 1, siblingCount: concepts.length }));
  }

  isExpandable({ concept }) {
    if (concept === undefined) return false;
    return (
      this.view.vocabulary.children[concept].length > 0 || Boolean(this.view.newChild && concept === this.view.concept)
    );
  }

  toggleNode() {
    const { items, selectedIndex, selectedItem: node } = this.tree;
    if (!this.isExpandable(node)) return;
    let end = selectedIndex + 1;
    while (items[end]?.level > node.level) end++;
    node.isExpanded = !node.isExpanded;
    const children = node.isExpanded ? this.listChildNodes(node) : [];
    this.tree.setItems(items.slice(0, selectedIndex + 1).concat(children, items.slice(end)), selectedIndex);
  }

  handleTreeKey(event) {
    const { items, selectedIndex, selectedItem: node } = this.tree;
    if (!node || !["Enter", " ", "ArrowLeft", "ArrowRight"].includes(event.key)) return;
    event.preventDefault();
    const isOpen = node.isExpanded && this.isExpandable(node);
    if (event.key === "Enter" && this.view.chooseLabel && node.concept !== undefined) this.view.onChoose(node.concept);
    else if (event.key === "ArrowRight" && isOpen) this.tree.moveSelection(1);
    else if (event.key !== "ArrowLeft" || isOpen) this.toggleNode();
    else if (node.level > 1) {
      this.tree.selectIndex(items.findLastIndex((other, index) => index < selectedIndex && other.level < node.level));
    }
  }

  renderResults() {
    const isSearching = this.input.value.trim() !== "";
    this.tree.element.hidden = isSearching;
    this.results.element.hidden = !isSearching;
    this.input.ariaExpanded = isSearching;
    this.results.setItems(isSearching ? this.view.vocabulary.searchConcepts(this.input.value) : [], 0);
    setActiveDescendant(this.input, this.results);
    if (isSearching) showStatus(`${formatCount(this.results.items.length, "matching concept")}.`);
    else this.renderCard(this.tree.selectedItem?.concept);
  }

  revealResult() {
    const concept = this.results.selectedItem;
    if (concept === undefined) return;
    this.revealPath(this.view.vocabulary.getPath(concept), concept);
    this.tree.element.focus();
  }

  renderNode(item, node) {
    const { vocabulary, marks, newChild } = this.view;
    const isNew = node.concept === undefined;
    const [className, badge] = isNew ? ["proposed", "new here"] : (marks?.get(node.concept) ?? []);
    const label = createSpan(
      className ? `clipped marked ${className}` : "clipped",
      isNew ? newChild : vocabulary.labels[node.concept],
    );
    Object.assign(label, { lang: vocabulary.language, title: label.textContent });
    Object.assign(item, {
      role: "treeitem",
      ariaLevel: node.level,
      ariaPosInSet: node.position,
      ariaSetSize: node.siblingCount,
    });
    if (this.isExpandable(node)) item.ariaExpanded = Boolean(node.isExpanded);
    item.style.setProperty("--level", node.level);
    item.append(createElement("span", "toggle"), label, createSpan(`badge ${className}`, badge) ?? "");
  }

  describeConcept(concept, className = "") {
    const { vocabulary } = this.view;
    const synonyms = vocabulary.synonyms[concept];
    const parentPath = vocabulary.formatPath(vocabulary.getPath(concept).slice(0, -1));
    const id = vocabulary.ids[concept] === vocabulary.labels[concept] ? "" : vocabulary.ids[concept];
    const texts = [
      ["marked", vocabulary.labels[concept]],
      ["muted", parentPath ? `Under ${parentPath}` : "At the top"],
      ["", vocabulary.definitions[concept]],
      ["muted", synonyms && `Also: ${synonyms.join(", ")}`],
      ["muted", id && `Id:\u00a0${id}`],
    ];
    return texts.filter(([, text]) => text).map(([style, text]) => createElement("p", `${style} ${className}`, text));
  }

  renderCard(concept) {
    const { vocabulary, chooseLabel, hint } = this.view;
    this.describedConcept = concept = concept in vocabulary.labels ? concept : undefined;
    this.card.replaceChildren(
      ...(concept === undefined ? [createElement("p", "muted", hint)] : this.describeConcept(concept)),
    );
    this.button.textContent = chooseLabel;
    this.button.hidden = !chooseLabel || concept === undefined || concept === this.view.concept;
  }
}

// The page

const leftPane = new TreePane(getElement("left"));
const rightPane = new TreePane(getElement("right"));
const rowList = new VirtualList(getElement("rows"), { renderItem: renderRow, onSelect: renderDetail });
const formatScore = (row) => getCell(row, data.scoreColumn) && Number(getCell(row, data.scoreColumn)).toFixed(2);
const createStatusBadge = (row) => row.status !== "undecided" && createSpan(`badge ${row.status}`, row.status);

function renderRow(item, row) {
  const score = formatScore(row);
  const isAlternative = row.group !== undefined && rowsByGroup.get(row.group)[0] !== row;
  const title = [
    createSpan(isAlternative ? "clipped muted" : "clipped marked", row.title),
    createSpan("clipped muted context", row.context),
  ];
  const change = createSpan(isComplete(row) ? "clipped context" : "clipped muted context", formatChange(row));
  item.append(
    createElement("div", "line", ...title, createSpan("muted end", score)),
    createElement(
      "div",
      "line",
      change,
      createStatusBadge(row) || createSpan("badge", !isAlternative && row.tags?.[0]),
    ),
  );
}

function renderDetail(row) {
  getElement("summary").hidden = !row;
  getElement("browse").ariaPressed = !row;
  if (row) {
    renderSummary(row);
    renderPanes(row);
    return;
  }
  [leftPane, rightPane].forEach((pane, index) => {
    const vocabulary = vocabularies[index];
    const heading = vocabulary && (vocabulary.name || "Vocabulary");
    const path = vocabulary?.roots.length === 1 ? vocabulary.roots : [];
    pane.showView({ vocabulary, heading, path, hint: "Select a concept to see its description." });
  });
}

function renderSummary(row) {
  const proposal = getProposal(row);
  const action = getAction(row);
  const badges = (row.tags ?? []).map((tag) => createSpan("badge", tag));
  const title = createElement("span", "", createElement("bdi", "", row.title), " ", createSpan("muted", row.context));
  getElement("title").replaceChildren(title, ...badges, createStatusBadge(row) || "");

  const alternatives = listAcceptedAlternatives(row);
  const facts = [
    formatScore(row) && `${data.scoreColumn} ${formatScore(row)}`,
    getCell(row, "where"),
    `CSV row ${row.index + 2}`,
  ];
  const definition = row.parent === undefined ? "" : firstVocabulary.definitions[row.subject];
  const paragraphs = [
    ["warning", row.warning],
    ["warning", alternatives.length && `Already accepted: ${alternatives.map(formatChange).join("; ")}`],
    ["", getCell(row, "note")],
    ["", (definition || getCell(row, "definition")) && `Definition: ${definition || getCell(row, "definition")}`],
    ["muted", facts.filter(Boolean).join(" · ")],
  ];
  getElement("explanation").replaceChildren(
    ...paragraphs.filter(([, text]) => text).map(([style, text]) => createElement("p", style, text)),
  );

  const options = row.layout.actions.map(({ label }, index) => new Option(label, index));
  if (row.action === undefined) options.unshift(new Option("No change proposed", ""));
  Object.assign(getElement("action"), { hidden: options.length < 2 }).replaceChildren(...options);
  getElement("action").value = proposal.action ?? "";
  const argument = takesText(action) ? "" : formatArgument(row);
  getElement("argument").textContent = options.length < 2 ? `${options[0].text} ${argument}` : argument;
  const showsText = action ? takesText(action) : row.layout.actions.some(takesText);
  Object.assign(getElement("text"), { hidden: !showsText, value: proposal.text ?? "" });

  const conceptAction = row.layout.actions.find(takesConcept);
  getElement("accept").ariaDisabled = !isComplete(row);
  getElement("accept-also").hidden = alternatives.length === 0 || row.status === "accepted";
  getElement("find").hidden = !conceptAction;
  getElement("find").firstChild.textContent = `Choose another ${conceptAction?.argument}`;
}

function renderPanes(row) {
  const { subject, parent, layout } = row;
  const action = getAction(row);
  const conceptAction = layout.actions.find(takesConcept);
  const subjectMark = [subject, ["current", "this row"]];
  const leftPath = parent === undefined ? firstVocabulary?.getPath(subject) : firstVocabulary.getPath(parent);
  leftPane.showView({
    vocabulary: firstVocabulary,
    heading: layout.left_heading,
    path: parent === undefined || subject === undefined ? leftPath : [...leftPath, subject],
    concept: parent ?? subject,
    marks: new Map([[parent, ["current"]], subjectMark]),
  });
  const concept = conceptAction && !takesConcept(action) && action ? undefined : getProposal(row).concept;
  const needsParent = concept === undefined && conceptAction?.argument === "parent";
  rightPane.showView({
    vocabulary: lastVocabulary,
    heading: needsParent && layout.right_heading ? "Choose a parent" : layout.right_heading,
    // Without a proposal, start among the concepts near the current parent.
    path: lastVocabulary?.getPath(concept ?? (parent === undefined ? undefined : firstVocabulary.parents[parent][0])),
    concept,
    marks: new Map([[concept, ["proposed"]]]),
    newChild: action?.argument === "parent" && row.title,
    hint: conceptAction && `Select or search for a ${conceptAction.argument}.`,
    chooseLabel: conceptAction && `Accept this ${conceptAction.argument}`,
    onChoose: (chosenConcept) => chooseConcept(row, chosenConcept),
  });
}

function renderProgress() {
  const groups = groupBy(rows, (row) => row.status);
  const counts = STATUSES.slice(1).map(
    (status) => `${(groups.get(status)?.length ?? 0).toLocaleString("en")} ${status}`,
  );
  if (serializeDecisions() !== downloadedDecisions) counts.push("not downloaded");
  getElement("progress").textContent = counts.join(" · ");
  getElement("undo").ariaDisabled = undoStack.length === 0;
}

/** List the rows that match the filters. A decision does not remove a row from the list until a filter changes. */
function filterRows() {
  const words = splitQuery(getElement("search").value);
  const [finding, status, minScore, maxScore] = ["finding", "decision", "min-score", "max-score"].map(
    (id) => getElement(id).value,
  );
  const shownRows = rows.filter((row) => {
    if (finding && !(finding === "*" ? row.tags : row.tags?.includes(finding))) return false;
    if (status && row.status !== status) return false;
    const score = minScore || maxScore ? parseFloat(getCell(row, data.scoreColumn)) : 0;
    if (!(score >= Number(minScore || 0) && score <= Number(maxScore || 1))) return false;
    return words.every((word) => (row.searchText ??= foldText(row.cells.join("\n"))).includes(word));
  });
  rowList.setItems(shownRows, Math.max(0, shownRows.indexOf(rowList.selectedItem)));
  const hasNoFindings = finding === "*" && !rows.some((row) => row.tags);
  const counts = `${shownRows.length.toLocaleString("en")} of ${formatCount(rows.length, "row")}`;
  getElement("row-count").textContent = hasNoFindings ? "No findings" : counts;
}

function addFindingOptions() {
  const tagGroups = groupBy(
    rows.flatMap((row) => row.tags ?? []),
    (tag) => tag,
  );
  const findingCount = rows.filter((row) => row.tags).length;
  const addOption = (label, count, value) =>
    getElement("finding").add(new Option(`${label} (${count.toLocaleString("en")})`, value));
  if (findingCount < rows.length) addOption("All findings", findingCount, "*");
  for (const [tag, occurrences] of tagGroups) addOption(tag, occurrences.length, tag);
  addOption("All rows", rows.length, "");
  getElement("finding").value = findingCount < rows.length ? "*" : "";
}

function commitStep(undoStep, message, nextIndex = rowList.selectedIndex) {
  if (undoStep.length > 0) undoStack.push(undoStep);
  saveDecisions();
  renderProgress();
  rowList.selectIndex(nextIndex);
  showStatus(message);
}

/** Decide the selected row. Accepting it rejects its accepted alternatives, unless `keepsAlternatives` is set. */
function decideRow(status, { edit = rowList.selectedItem?.edit, keepsAlternatives = false, advances = true } = {}) {
  const { items, selectedIndex, selectedItem: row } = rowList;
  if (!row) return false;
  const undoStep = [];
  if (status === "accepted" && !isComplete(row, edit ?? row)) {
    showStatus(
      row.layout.actions.length > 0
        ? "Choose a change before you accept this row."
        : "This row has no change to accept.",
    );
    return false;
  }
  if (!setDecision(row, status, edit, undoStep)) {
    showStatus(`That would put “${row.title}” under itself or one of its descendants. Nothing was changed.`);
    return false;
  }
  let message = `${row.title}: ${status}${status === "accepted" ? ` (${formatChange(row)})` : ""}.`;
  let nextIndex = selectedIndex + 1;
  if (status === "accepted" && row.group !== undefined && !keepsAlternatives) {
    for (const other of listAcceptedAlternatives(row)) {
      setDecision(other, "rejected", other.edit, undoStep);
      message += ` It replaces: ${formatChange(other)}.`;
    }
    while (items[nextIndex]?.group === row.group) nextIndex++;
  }
  if (advances && nextIndex >= items.length) message += " This is the end of the list.";
  commitStep(undoStep, message, advances && nextIndex < items.length ? nextIndex : selectedIndex);
  return true;
}

/** Return the edit that results from `changes` to the proposal of `row`, or null if that is the original. */
function makeEdit(row, changes) {
  const edit = { ...getProposal(row), ...changes };
  const isOriginal = edit.action === row.action && edit.text === row.text;
  return isOriginal && (edit.concept === row.concept || !takesConcept(getAction(row, edit))) ? null : edit;
}

function chooseConcept(row, concept) {
  const action = takesConcept(getAction(row)) ? getProposal(row).action : row.layout.actions.findIndex(takesConcept);
  if (decideRow("accepted", { edit: makeEdit(row, { action, concept }), advances: false })) rowList.element.focus();
}

/** Change the proposal of the selected row, which then has to be accepted again. */
function editProposal(changes) {
  const row = rowList.selectedItem;
  const undoStep = [];
  const isSet = setDecision(row, "undecided", makeEdit(row, changes), undoStep);
  commitStep(
    undoStep,
    isSet ? `${row.title}: changed, and not accepted yet.` : "That would make a cycle. Nothing was changed.",
  );
}

function acceptShownRows() {
  const undoStep = [];
  let omittedCount = 0;
  for (const row of rowList.items) {
    if (row.status === "accepted") continue;
    const isEligible = row.status !== "rejected" && isComplete(row) && listAcceptedAlternatives(row).length === 0;
    if (!(isEligible && setDecision(row, "accepted", row.edit, undoStep))) omittedCount++;
  }
  const reasons = "rejected, no change proposed, another candidate accepted, or a cycle";
  const omitted = omittedCount > 0 ? ` Left ${formatCount(omittedCount, "row")} as they were (${reasons}).` : "";
  commitStep(undoStep, `Accepted ${formatCount(undoStep.length, "row")}.${omitted}`);
}

function undoLastStep() {
  const undoStep = undoStack.pop();
  if (!undoStep) return showStatus("There is nothing to undo.");
  for (const [row, previous] of undoStep.toReversed()) Object.assign(row, previous);
  const [row] = undoStep[0];
  const message = `Undone: ${undoStep.length === 1 ? row.title : formatCount(undoStep.length, "row")}.`;
  commitStep([], message, rowList.items.includes(row) ? rowList.items.indexOf(row) : rowList.selectedIndex);
}

const clickHandlers = {
  accept: () => decideRow("accepted"),
  "accept-also": () => decideRow("accepted", { keepsAlternatives: true }),
  reject: () => decideRow("rejected"),
  skip: () => decideRow("skipped"),
  find: () => (rightPane.element.hidden ? leftPane : rightPane).input.focus(),
  "accept-all": acceptShownRows,
  undo: undoLastStep,
  download: downloadCsv,
  browse: () => rowList.selectIndex(rowList.selectedItem ? -1 : 0),
  "show-help": () => getElement("help").showModal(),
  "close-help": () => getElement("help").close(),
};
const shortcuts = {
  a: (event) => clickHandlers[event.shiftKey ? "accept-also" : "accept"](),
  r: clickHandlers.reject,
  s: clickHandlers.skip,
  p: clickHandlers.find,
  u: undoLastStep,
  j: () => rowList.moveSelection(1),
  k: () => rowList.moveSelection(-1),
  "/": () => (rows.length > 0 ? getElement("search") : leftPane.input).focus(),
  "?": clickHandlers["show-help"],
};

function handleShortcut(event) {
  if (getElement("help").open || event.isComposing) return;
  if (event.key === "Escape" || (event.key === "Enter" && event.target.matches("#filters input, #text"))) {
    if (event.target.id === "search") event.preventDefault(); // Escape would clear the filter.
    rowList.element.focus();
    return;
  }
  const shortcut = shortcuts[event.key.toLowerCase()];
  const hasModifier = event.ctrlKey || event.metaKey || event.altKey;
  if (!shortcut || hasModifier || event.target.matches("input, select") || !getElement("shortcuts").checked) return;
  event.preventDefault();
  // With the focus on the list, a screen reader announces the row that the shortcut selects.
  if (event.key !== "?") rowList.element.focus({ preventScroll: true });
  shortcut(event);
}

for (const [id, handler] of Object.entries(clickHandlers)) getElement(id).addEventListener("click", handler);
getElement("filters").addEventListener("input", filterRows);
getElement("action").addEventListener("change", ({ target }) =>
  editProposal({ action: target.value ? Number(target.value) : undefined }),
);
getElement("text").addEventListener("change", ({ target }) =>
  editProposal({ text: target.value, action: rowList.selectedItem.layout.actions.findIndex(takesText) }),
);
for (const select of document.querySelectorAll("select")) {
  // A focused select uses the letter keys itself, so it gives up the focus after a choice with the pointer.
  const focusRows = () => rowList.element.focus({ preventScroll: true });
  select.addEventListener("pointerdown", () => select.addEventListener("change", focusRows, { once: true }));
}
addEventListener("keydown", handleShortcut);
addEventListener("beforeunload", (event) => serializeDecisions() !== downloadedDecisions && event.preventDefault());
addEventListener("storage", (event) => {
  if (event.key !== STORAGE_KEY) return;
  // The same review has changed in another tab.
  loadDecisions();
  undoStack.length = 0;
  renderProgress();
  rowList.selectIndex(rowList.selectedIndex);
});

document.body.classList.toggle("browse-only", rows.length === 0);
getElement("browse").hidden = vocabularies.length === 0;
loadDecisions();
addFindingOptions();
filterRows();
renderProgress();
// Resume after the last decision of an earlier visit.
const resumeIndex = rowList.items.findLastIndex((row) => row.status !== "undecided") + 1;
if (resumeIndex > 0) rowList.moveSelection(resumeIndex);
if (rowList.items.length > 0) rowList.element.focus({ preventScroll: true });
else
  showStatus(
    vocabularies.length > 0
      ? "There is nothing to review. You can browse the vocabulary."
      : "There is nothing to review.",
  );
