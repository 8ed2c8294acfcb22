import type { Entry } from '../data/answers.js';
import { duration } from '../data/format.js';
import { Card } from '../parts/card.js';
import { JsonCode } from '../parts/code.js';
import { Disclosure } from '../parts/disclosure.js';
import { Gradual } from '../parts/gradual.js';
import { Name } from '../parts/name.js';
import { momentsOf, type Moment } from './moments.js';

export function Timeline({ log }: { log: readonly Entry[] }) {
  return (
    <Card title="Timeline" aside="Since the call">
      <div className="padded stack">
        <Gradual all={momentsOf(log)}>
          {(moments) => (
            <ol className="timeline">
              {moments.map((moment, index) => (
                <Line key={index} {...moment} />
              ))}
            </ol>
          )}
        </Gradual>
      </div>
    </Card>
  );
}

function Line({ after, title, tone = 'plain', name, note, value }: Moment) {
  const heading = (
    <>
      {title} {name && <Name>{name}</Name>}
    </>
  );
  return (
    <li className={tone}>
      <div>
        {value === undefined ? (
          heading
        ) : (
          <Disclosure summary={heading}>
            <JsonCode label={`${title} ${name ?? ''}`} value={value} />
          </Disclosure>
        )}
        {note && <p className="muted">{note}</p>}
      </div>
      <span className="muted small">+{duration(Math.max(0, after))}</span>
    </li>
  );
}
