// Draws the report in the file that `service/web/saved_report.py` writes.
import { fill } from "../ui/dom.js";
import { report } from "./page.js";

const data = JSON.parse(document.getElementById("data").textContent);
fill(document.getElementById("report"), report(data));
