import { Module } from '@nestjs/common';
import { Browser } from './browser.js';
import { Duplicates } from './duplicates.js';
import { Root } from './root.js';
import { Search } from './search.js';

/** An ordinary Nest module. Tercet finds the toolsets among its providers. */
@Module({
  providers: [
    { provide: Root, useFactory: () => Root.at(process.env.FILES_ROOT ?? process.cwd()) },
    Browser,
    Search,
    Duplicates,
  ],
})
export class FilesModule {}
