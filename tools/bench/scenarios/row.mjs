/** A server with its traffic. The best of a group's baselines, which peers are, is what its rows are held against. */
export function row(server, traffic, variant, setup) {
  const name = variant ? `${server.name}, ${variant}` : server.name;
  return { name, server, traffic, setup, isBaseline: server.isPeer };
}

export const baseline = (row) => ({ ...row, isBaseline: true });

/** Shown for its own sake, but not what the others are held against. */
export const aside = (row) => ({ ...row, isBaseline: false });

export const usual = { tools: 20 };
