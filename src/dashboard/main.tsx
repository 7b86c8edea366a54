import { render } from "preact";
import { App } from "./app.tsx";
import { keepFocus } from "./focus.ts";
import { applyTheme } from "./theme.ts";
import "./styles/base.css";
import "./styles/layout.css";
import "./styles/figures.css";
import "./styles/tables.css";
import "./styles/domains.css";
import "./styles/forms.css";
import "./styles/pipeline.css";
import "./styles/spaces.css";

applyTheme();
keepFocus();
render(<App />, document.body);
