const byID = (id) => document.getElementById(id);
const matrix = byID("matrix");

// A browser is slow to lay out a long table. Beyond this many rows, only those that need attention are shown.
const MOST_ROWS = 500;

function filterMatrix() {
  const form = byID("filters"), words = byID("search").value.toLowerCase().split(/\s+/);
  const statuses = new FormData(form).getAll("status");
  const scope = byID("scope").value, column = byID("column")?.value ?? "";
  const hideColumns = (row) => [...row.cells].slice(1).forEach((cell, i) => { cell.hidden = column !== "" && column !== String(i); });
  hideColumns(matrix.tHead.rows[0]);
  let shown = 0, total = 0, cut = false;
  for (const group of matrix.tBodies) {
    const rows = [...group.rows].slice(1);
    for (const row of rows) {
      hideColumns(row);
      const matches = ({ dataset }) => statuses.includes(dataset.status) &&
        words.every((word) => `${row.dataset.name} ${dataset.keywords}`.toLowerCase().includes(word));
      const links = scope === "" || scope === row.dataset.scope ? [...row.querySelectorAll("td:not([hidden]) a")].filter(matches) : [];
      const surplus = links.length > 0 && shown >= MOST_ROWS && !links.some((link) => link.matches(".alarming"));
      row.hidden = links.length === 0 || surplus;
      cut ||= surplus;
      shown += row.hidden ? 0 : 1;
    }
    total += rows.length;
    group.hidden = rows.every((row) => row.hidden);
  }
  byID("shown").textContent = (shown < total ? `${shown} of ` : "") + count(total, "scenario") + (cut ? ". Filter to find the rest." : "");
  matrix.classList.add("filtered");
}

// openPanel shows what the address names or, if it names nothing, what most needs attention.
function openPanel() {
  const named = byID(location.hash.slice(1));
  const first = ["a.alarming", "a.is-known", "a.is-pass"].map((kind) => matrix.querySelector(kind)).find(Boolean);
  const usual = byID("review") ?? byID("plots") ?? byID(first?.hash.slice(1) ?? "tested");
  const panel = named?.matches(".panel") ? named : location.hash.length > 1 ? byID("stale") : usual;
  document.querySelector(".panel.open")?.classList.remove("open");
  matrix.querySelector(".current")?.classList.remove("current");
  matrix.querySelector("[aria-current]")?.removeAttribute("aria-current");
  panel.classList.add("open");
  const link = matrix.querySelector(`a[href="#${panel.id}"]`);
  link?.setAttribute("aria-current", "true");
  link?.closest("tr").classList.add("current");
  const undrawn = panel.querySelector(".timeline:has(script)");
  if (undrawn) drawTimeline(undrawn, panel.id);
  return { panel, link };
}

function followLink() {
  const { panel } = openPanel();
  panel.focus({ preventScroll: true });
  panel.scrollIntoView();
}

// The filters are kept with each entry of the browser's history, so that they are the same after Back.
function saveFilters() {
  history.replaceState([...byID("filters").elements].map((field) => (field.type === "checkbox" ? field.checked : field.value)), "");
}

function restoreFilters() {
  const fields = [...byID("filters").elements];
  if (history.state?.length !== fields.length) saveFilters();
  fields.forEach((field, i) => { field[field.type === "checkbox" ? "checked" : "value"] = history.state[i]; });
  filterMatrix();
}

async function copyCommand(button) {
  getSelection().selectAllChildren(button.previousElementSibling);
  const copied = await navigator.clipboard?.writeText(button.previousElementSibling.textContent).then(() => true, () => false);
  button.textContent = copied ? "Copied" : "Selected: press Ctrl-C";
}

function setUpTheme() {
  const button = byID("theme"), root = document.documentElement, system = matchMedia("(prefers-color-scheme: dark)");
  const dark = () => (root.dataset.theme ? root.dataset.theme === "dark" : system.matches);
  const tell = () => button.setAttribute("aria-pressed", dark());
  button.addEventListener("click", () => {
    root.dataset.theme = dark() ? "light" : "dark";
    tell();
  });
  system.addEventListener("change", tell);
  tell();
}

setUpTheme();
byID("filters").addEventListener("input", () => {
  saveFilters();
  filterMatrix();
});
addEventListener("click", ({ target }) => target.matches("button.copy") && copyCommand(target));
addEventListener("popstate", restoreFilters);
byID("filters").addEventListener("submit", (event) => event.preventDefault());
matrix.addEventListener("click", ({ target }) => {
  if (!target.closest("a")) (target.closest("td")?.querySelector("a") ?? target.closest("tr")?.querySelector("td:not([hidden]) a"))?.click();
});
addEventListener("hashchange", followLink);
restoreFilters();
const opened = openPanel().link, scroller = matrix.parentElement;
if (opened) scroller.scrollTop = opened.getBoundingClientRect().top - scroller.getBoundingClientRect().top - scroller.clientHeight / 2;
