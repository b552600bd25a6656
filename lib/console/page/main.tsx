import "./setup.js";
import "uplot/dist/uPlot.min.css";
import "./styles/colours.css";
import "./styles/base.css";
import "./styles/parts.css";
import "./styles/charts.css";
import "./styles/log.css";
import "./styles/views.css";
import { render } from "preact";
import { App } from "./app.js";
import { keepSecret } from "./data/api.js";
import { followLinks } from "./location.js";

keepSecret();
followLinks();
render(<App />, document.body);
