import { ConflictException, Injectable, NotFoundException } from '@nestjs/common';
import { InjectRepository } from '@nestjs/typeorm';
import { Tool } from 'tercet';
import { Repository } from 'typeorm';
import { Roles } from '../auth/roles.guard.js';
import { CurrentUser, type User } from '../auth/user.js';
import { Order, OrderStatus } from './order.entity.js';
import { ListOrdersDto, OrderIdDto, PlaceOrderDto, RefundDto } from './orders.dto.js';

/** The controller calls these methods, and so do agents. Each tool's input is the class of its first parameter. */
@Injectable()
export class OrdersService {
  constructor(@InjectRepository(Order) private readonly orders: Repository<Order>) {}

  @Roles(['support'])
  @Tool({ name: 'place_order', description: 'Record an order that has been paid for.', output: Order })
  place(
    { customer, cents, cardToken, note = null }: PlaceOrderDto,
    @CurrentUser() { tenant }: User,
  ): Promise<Order> {
    return this.orders.save(this.orders.create({ tenant, customer, cents, cardToken, note }));
  }

  @Tool({ name: 'get_order', description: 'Look up one order by its number.', effect: 'read', output: Order })
  async find({ id }: OrderIdDto, @CurrentUser() { tenant }: User): Promise<Order> {
    const order = await this.orders.findOneBy({ id, tenant });
    if (!order) throw new NotFoundException(`Order ${id} not found`);
    return order;
  }

  @Tool({
    name: 'list_orders',
    description: 'List the 50 newest orders.',
    effect: 'read',
    examples: [{ status: 'paid' }],
  })
  list({ status }: ListOrdersDto, @CurrentUser() { tenant }: User): Promise<Order[]> {
    return this.orders.find({
      where: { tenant, ...(status && { status }) },
      order: { id: 'DESC' },
      take: 50,
    });
  }

  @Roles(['support'])
  @Tool({ name: 'refund_order', description: 'Give back some or all of what was paid.', output: Order })
  refund({ id, cents }: RefundDto, @CurrentUser() { tenant }: User): Promise<Order> {
    return this.orders.manager.transaction(async (manager) => {
      const order = await manager.findOne(Order, {
        where: { id, tenant },
        lock: { mode: 'pessimistic_write' },
      });
      if (!order) throw new NotFoundException(`Order ${id} not found`);
      const left = order.cents - order.refundedCents;
      if (cents > left) throw new ConflictException(`Only ${left} cents of order ${id} are left to refund`);
      order.refundedCents += cents;
      if (cents === left) order.status = OrderStatus.Refunded;
      return manager.save(order);
    });
  }
}
