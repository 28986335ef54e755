// Forms that take arguments.
import { $, on } from "./page.js";

// Puts the caret where the server found the mistake.
on("mistake", "form", (form, event) => {
  const [, line, column] = event.target.textContent.match(/^Line (\d+), column (\d+)/) ?? [];
  const field = form.elements.arguments;
  if (!line || !field) return;
  const at = field.value
    .split("\n")
    .slice(0, line - 1)
    .reduce((sum, text) => sum + text.length + 1, column - 1);
  field.focus();
  field.setSelectionRange(at, at + 1);
});

const form = $("#new-job");
if (form) {
  const fields = form.elements;
  let blank = "";
  const showTask = () => {
    const task = fields.task.selectedOptions[0].dataset;
    $("#signature").textContent = task.signature;
    $("#task-doc").textContent = task.doc;
    fields.queue.placeholder = task.queue;
    fields.priority.placeholder = task.priority;
    if ([blank, ""].includes(fields.arguments.value)) fields.arguments.value = task.blank;
    blank = task.blank;
  };
  fields.task.addEventListener("change", showTask);
  showTask();
}
