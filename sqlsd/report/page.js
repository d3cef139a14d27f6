"use strict";

const table = document.getElementById("subgroups");

function setOpen(subgroup, open) {
  subgroup.classList.toggle("open", open);
  subgroup.querySelector("[aria-expanded]").setAttribute("aria-expanded", open);
}

function openLinkedSubgroup(hash) {
  const subgroup = document.getElementById(hash.slice(1));
  if (subgroup?.parentElement === table) setOpen(subgroup, true);
}

function sortByColumn(heading) {
  const column = heading.cellIndex;
  const current = heading.getAttribute("aria-sort");
  // The first click sorts numbers in descending order, and text and ranks in ascending order.
  const ascending = current ? current === "descending" : column === 0 || heading.matches(".text");
  const getSortKey = (subgroup, index) => Number(subgroup.rows[0].cells[index].dataset.sortKey);
  const sorted = [...table.tBodies].sort((first, second) => {
    const [a, b] = [getSortKey(first, column), getSortKey(second, column)];
    // An empty cell has the sort key 0, and is last in both directions.
    return !a - !b || (ascending ? a - b : b - a) || getSortKey(first, 0) - getSortKey(second, 0);
  });
  table.querySelector("[aria-sort]").removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", ascending ? "ascending" : "descending");
  table.append(...sorted);
}

async function copySql(button) {
  const code = button.closest(".sql").querySelector("code");
  try {
    await navigator.clipboard.writeText(code.textContent);
    button.textContent = "Copied";
  } catch {
    // Not every browser lets a local file use the clipboard.
    getSelection().selectAllChildren(code);
    button.textContent = "Press Ctrl+C";
  }
  setTimeout(() => (button.textContent = "Copy"), 2000);
}

if (table) {
  // Without scripts, as in a mail preview, every subgroup stays open.
  table.classList.add("interactive");
  setOpen(table.tBodies[0], true);
  openLinkedSubgroup(location.hash);
  document.addEventListener("click", ({ target }) => {
    const link = target.closest("a");
    const heading = target.closest("#subgroups th");
    const subgroup = target.closest(".values")?.parentElement;
    if (link) openLinkedSubgroup(link.hash);
    else if (heading) sortByColumn(heading);
    else if (subgroup) setOpen(subgroup, !subgroup.matches(".open"));
    else if (target.matches(".copy")) copySql(target);
  });
}
