import { defineShell, rpcRefusal } from 'tercet/shell';

export default defineShell({
  name: 'a2a',
  open: () => ({ routes: [], refuse: (error) => rpcRefusal(error) }),
});
