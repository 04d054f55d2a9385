import js from "@eslint/js";
import globals from "globals";

// The other scripts under pages/ predate this check. New scripts go in pages/components/browser/.
export default [
  { ignores: [".venv", "pages/features", "pages/shell", "pages/components/*", "!pages/components/browser"] },
  js.configs.recommended,
  { languageOptions: { globals: globals.browser }, rules: { eqeqeq: "error", "prefer-const": "error" } },
];
