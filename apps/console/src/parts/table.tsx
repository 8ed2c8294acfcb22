import type { ReactNode } from 'react';

export interface Column<Row> {
  readonly title: string;
  /** `figure` aligns right, `fit` takes no more room than it needs, and `spare` is left out on a phone. */
  readonly layout?: string;
  readonly cell: (row: Row) => ReactNode;
}

interface Props<Row> {
  label: string;
  columns: readonly Column<Row>[];
  rows: readonly Row[];
  keyOf: (row: Row, index: number) => string | number;
}

export function Table<Row>({ label, columns, rows, keyOf }: Props<Row>) {
  return (
    <table aria-label={label}>
      <thead>
        <tr>
          {columns.map(({ title, layout }) => (
            <th key={title} scope="col" className={layout}>
              {title}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map((row, index) => (
          <tr key={keyOf(row, index)}>
            {columns.map(({ title, layout, cell }) => (
              <td key={title} className={layout}>
                {cell(row)}
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}
