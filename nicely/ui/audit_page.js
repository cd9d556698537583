const box = document.getElementById("filter");
const lists = [...document.querySelectorAll("section[data-list]")].map((section) => ({
  section,
  tally: section.querySelector(".tally"),
  rows: [...section.querySelectorAll(".row")].map((row) => [row, (row.textContent + row.dataset.commit).toLowerCase()]),
}));
box.hidden = false;
box.addEventListener("input", () => {
  const words = box.value.toLowerCase().split(/\s+/).filter(Boolean);
  for (const { section, tally, rows } of lists) {
    let shown = 0;
    for (const [row, text] of rows) {
      row.hidden = !words.every((word) => text.includes(word));
      shown += !row.hidden;
    }
    const all = rows.length.toLocaleString("en");
    tally.textContent = words.length ? `${shown.toLocaleString("en")} of ${all}` : all;
    section.hidden = words.length > 0 && shown === 0;
  }
  document.getElementById("overview").hidden = words.length > 0;
  document.getElementById("nothing").hidden = lists.some(({ section }) => !section.hidden);
});
