import typescript from "typescript-eslint";

export default [
  ...typescript.configs.recommendedTypeChecked,
  {
    languageOptions: { parserOptions: { projectService: true } },
    // The clients' types ask for a promise from each handler, whether or not it waits.
    rules: { "@typescript-eslint/require-await": "off" },
  },
];
