import ipaddr from 'ipaddr.js';

export type Address = ipaddr.IPv4 | ipaddr.IPv6;
export type Range = [Address, number];

const GLOBAL_IPV6 = ipaddr.parseCIDR('2000::/3');
/** IPv4-mapped (RFC 4291) and NAT64 (RFC 6052) addresses lead to the IPv4 address in their last four bytes. */
const CARRY_IPV4 = [ipaddr.parseCIDR('::ffff:0:0/96'), ipaddr.parseCIDR('64:ff9b::/96')];
/** Azure serves a machine's own configuration here, outside every reserved range. */
const AZURE_HOST = ipaddr.parseCIDR('168.63.129.16/32');

export function inRange(address: Address, range: Range): boolean {
  return address.kind() === range[0].kind() && address.match(range);
}

/** The address at which a connection to `text` ends up. */
export function destinationOf(text: string): Address {
  const address = ipaddr.parse(text);
  const carriesIPv4 = CARRY_IPV4.some((range) => inRange(address, range));
  return carriesIPv4 ? ipaddr.fromByteArray(address.toByteArray().slice(12)) : address;
}

/** Tunnelled forms (6to4, Teredo) are never public, whatever they carry. */
export function isPublic(address: Address): boolean {
  if (address.range() !== 'unicast') return false;
  return address.kind() === 'ipv6' ? inRange(address, GLOBAL_IPV6) : !inRange(address, AZURE_HOST);
}
