import { createRequire } from 'node:module';

// scripts/interop installs the packages there.
const require = createRequire(new URL('../../.interop/', import.meta.url));

export default [require('@eslint/js').configs.recommended, { languageOptions: { globals: require('globals').node } }];
