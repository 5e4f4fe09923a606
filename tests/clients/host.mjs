// A chat's side of MCP Apps, on the official bridge. It is bundled, and runs in the test's page.
import { AppBridge, PostMessageTransport } from '@modelcontextprotocol/ext-apps/app-bridge';

const PATIENCE_MS = 60_000;

/** Shows `html` in a sandbox, and returns once it is initialized. The test provides callTool and openLink. */
window.embed = async (html, theme) => {
  const frame = Object.assign(document.createElement('iframe'), { title: 'View', sandbox: 'allow-scripts' });
  frame.style = 'width: 100%; border: 0';
  document.body.append(frame);

  const capabilities = { openLinks: {}, serverTools: {} };
  const bridge = new AppBridge(null, { name: 'tests', version: '1' }, capabilities, { hostContext: { theme } });
  bridge.oncalltool = (params) => window.callTool(params);
  bridge.onopenlink = ({ url }) => window.openLink(url);
  bridge.onsizechange = ({ height }) => (frame.height = height);
  const initialized = new Promise((resolve, reject) => {
    bridge.oninitialized = resolve;
    setTimeout(reject, PATIENCE_MS, new Error('The view did not initialize.'));
  });
  await bridge.connect(new PostMessageTransport(frame.contentWindow, frame.contentWindow));
  frame.srcdoc = html;
  await initialized;
  window.bridge = bridge;
};
