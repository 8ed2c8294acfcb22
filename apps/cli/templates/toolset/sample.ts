import { IsString, MinLength } from 'class-validator';
import { Tool, ToolError, Toolset } from 'tercet';

class FindInput {
  @IsString() @MinLength(1) id!: string;
}

/** An ordinary Nest provider: its constructor can take whatever the tools need. */
@Toolset()
export class SampleTools {
  private readonly records = new Map([['1', { id: '1', title: 'The first record' }]]);

  @Tool({
    name: 'sample_find',
    description: 'Use when you have the id of a record and need the rest of it.',
    input: FindInput,
    effect: 'read',
    examples: [{ id: '1' }],
  })
  find({ id }: FindInput) {
    const record = this.records.get(id);
    if (!record) throw new ToolError(`There is no record ${id}.`);
    return record;
  }
}
