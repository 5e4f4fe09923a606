// Run from the root of the checkout, which the patterns below start at.
import js from '@eslint/js';
import globals from 'globals';

export default [
  js.configs.recommended,
  {
    rules: {
      eqeqeq: ['error', 'smart'],
      'no-unused-vars': ['error', { argsIgnorePattern: '^_', ignoreRestSiblings: true }],
      'no-var': 'error',
      'prefer-const': ['error', { destructuring: 'all' }],
    },
  },
  // Tests also hold functions that run in a page.
  { files: ['**/*.mjs'], languageOptions: { globals: { ...globals.node, document: 'readonly', window: 'readonly' } } },
  {
    files: ['gateway/**/*.js'],
    languageOptions: { globals: globals.browser },
    rules: {
      'no-eval': 'error',
      'no-implied-eval': 'error',
      'no-new-func': 'error',
    },
  },
];
