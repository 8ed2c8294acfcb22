import type { NoticeLevel, Progress, Report } from 'tercet/shell';
import { LOG_LEVELS, META } from '../protocol.js';
import { blockOf } from '../results/content.js';
import type { Service } from '../service.js';
import { DEFAULT_PREFERENCES } from '../sessions/preferences.js';
import type { Turn } from '../turn.js';

/** Sends what a handler reports to the client that waits for it, as far as the client asked to hear. */
export class Reports {
  /** Resolves when the last log line has been sent, as the answer must not overtake it. */
  sent?: Promise<void>;
  private threshold?: Promise<NoticeLevel | undefined>;
  private done = -Infinity;

  constructor(
    private readonly service: Service,
    private readonly turn: Turn,
  ) {}

  readonly hear = (report: Report): void => {
    if (report.type === 'progress') this.progress(report.progress);
    else if (report.type === 'notice') this.log(report.level, report.data);
    // MCP has no partial results.
    else
      this.log(
        'info',
        report.parts.map((part) => blockOf(part, this.turn.version)),
        'output',
      );
  };

  private progress({ done, total, message }: Progress): void {
    const { progressToken } = this.turn.meta;
    // Progress must rise with each notification, even when a handler is replayed.
    if (progressToken === undefined || !(done > this.done)) return;
    this.done = done;
    this.turn.notify('notifications/progress', { progressToken, progress: done, total, message });
  }

  private log(level: NoticeLevel, data: unknown, logger?: string): void {
    // The handler may go on to change its data while the threshold is being read.
    const params = { level, logger, data: JSON.parse(JSON.stringify(data ?? null)) as unknown };
    this.sent = (this.threshold ??= this.readThreshold()).then((least) => {
      if (least && LOG_LEVELS.indexOf(level) >= LOG_LEVELS.indexOf(least))
        this.turn.notify('notifications/message', params);
    });
  }

  private async readThreshold(): Promise<NoticeLevel | undefined> {
    const { modern, meta, line } = this.turn;
    if (modern) return meta[META.logLevel];
    return (await this.service.preferences.read(line.session).catch(() => DEFAULT_PREFERENCES)).level;
  }
}
