import { defineShell, rpcRefusal } from 'tercet/shell';

export default defineShell({
  name: 'mcp',
  open: () => ({ routes: [], refuse: (error) => rpcRefusal(error) }),
});
