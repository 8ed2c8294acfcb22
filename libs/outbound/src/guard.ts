import { isIP } from 'node:net';
import { destinationOf, inRange, isPublic } from './address.js';
import { canonicalName, parseAllowance, type Allowance, type EgressSettings } from './allowance.js';
import { OutboundError } from './error.js';

/** Gives every address of a host name. */
export type Resolver = (hostname: string) => Promise<readonly string[]>;

/** A URL, or the options of a connection, which name their parts alike. */
export type Target = Pick<URL, 'protocol' | 'hostname' | 'port'>;

export function parseTarget(given: string | URL): URL {
  const url = given instanceof URL ? given : URL.parse(given);
  if (url?.protocol !== 'http:' && url?.protocol !== 'https:') {
    throw new OutboundError('refused', 'The URL must be an absolute http or https URL.', false);
  }
  if (url.username || url.password) {
    throw new OutboundError('refused', 'The URL must not hold a user name or a password.', false);
  }
  return url;
}

/** Decides which addresses may be dialled. */
export class Guard {
  private readonly allowances: readonly Allowance[];

  constructor(
    settings: EgressSettings,
    private readonly resolve: Resolver,
  ) {
    this.allowances = settings.allow.flatMap((entry) => parseAllowance(entry) ?? []);
  }

  async addressesOf({ hostname }: Target): Promise<readonly string[]> {
    const host = hostname.replace(/^\[|\]$/g, '');
    if (isIP(host)) return [host];
    try {
      const addresses = await this.resolve(host);
      if (addresses.length === 0) throw new Error(`${host} has no address`);
      return addresses;
    } catch (cause) {
      throw new OutboundError('unreachable', "The URL's host name does not resolve.", false, { cause });
    }
  }

  /** One address that is not permitted refuses them all, since a connection may fall back to any. */
  async permittedAddressesOf(target: Target): Promise<readonly string[]> {
    const addresses = await this.addressesOf(target);
    const port = Number(target.port || (target.protocol === 'https:' ? 443 : 80));
    const onPort = this.allowances.filter((allowance) => (allowance.port ?? port) === port);
    if (onPort.some(({ name }) => name === canonicalName(target.hostname))) return addresses;

    const permitted = addresses
      .map(destinationOf)
      .every((address) => isPublic(address) || onPort.some(({ range }) => range && inRange(address, range)));
    if (permitted) return addresses;
    throw new OutboundError(
      'refused',
      'The URL leads to a private or reserved address. An operator can permit it under egress.allow.',
      false,
    );
  }
}
