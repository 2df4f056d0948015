// scripts/check-js runs this, with the packages of tests/node.

import { createRequire } from "node:module";
import process from "node:process";

const require = createRequire(`${process.env.DSH_TEST_NODE_MODULES}/`);
const globals = require("globals");

export default [
  require("@eslint/js").configs.recommended,
  { rules: { eqeqeq: "error", "no-var": "error", "prefer-const": ["error", { destructuring: "all" }] } },
  {
    files: ["plugins/front-ends/web/page/**", "plugins/front-ends/web-panes/js/**"],
    languageOptions: { globals: globals.browser },
  },
  {
    files: ["plugins/scripting/*/js/*.js"],
    languageOptions: { globals: { performance: "readonly" } },
  },
  {
    files: ["plugin-api/node/**", "plugins/front-ends/manage/templates/**", "tests/{programs,mcp}/**"],
    languageOptions: { globals: globals.node },
  },
  // A test also has functions that run in the page.
  {
    files: ["tests/browser/**", "bench/**"],
    languageOptions: { globals: { ...globals.node, ...globals.browser } },
  },
];
