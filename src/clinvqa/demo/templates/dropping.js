// Gradio takes a dropped file only in an empty box. Here the whole page takes it, in place of the image before.
addEventListener("dragover", (event) => {
  if (event.dataTransfer.types.includes("Files")) event.preventDefault();
});
addEventListener("drop", (event) => {
  const { files, items } = event.dataTransfer;
  if (!files.length) return;
  event.preventDefault();
  if (files.length > 1 || [...items].some((item) => item.webkitGetAsEntry()?.isDirectory)) {
    alert("Drop one file at a time. The page has not changed.");
    return;
  }
  const input = document.querySelector("input[type=file]");
  input.files = files;
  input.dispatchEvent(new Event("change", { bubbles: true }));
});
// A slip of the mouse would otherwise drop the heat map as if it were a scan.
addEventListener("dragstart", (event) => {
  if (event.target instanceof HTMLImageElement) event.preventDefault();
});
