import { ApiProperty, ApiPropertyOptional, IntersectionType } from '@nestjs/swagger';
import { Type } from 'class-transformer';
import { IsEmail, IsEnum, IsInt, IsOptional, IsString, Max, Min } from 'class-validator';
import { Field } from 'tercet';
import { OrderStatus } from './order.entity.js';

/** The most that PostgreSQL's `integer` holds. */
const MAX_INTEGER = 2 ** 31 - 1;

export class OrderIdDto {
  @ApiProperty({ description: "The order's number.", example: 1 })
  @Type(() => Number)
  @IsInt()
  @Min(1)
  @Max(MAX_INTEGER)
  id!: number;
}

export class AmountDto {
  @ApiProperty({ description: 'In cents.', example: 1250 })
  @IsInt()
  @Min(1)
  @Max(MAX_INTEGER)
  cents!: number;
}

export class PlaceOrderDto extends AmountDto {
  @ApiProperty({ example: 'customer@example.com' })
  @IsEmail()
  customer!: string;

  @ApiProperty({ description: "The payment provider's token for the card." })
  @Field({ sensitive: true })
  @IsString()
  cardToken!: string;

  @ApiPropertyOptional({ type: String, nullable: true })
  @IsOptional()
  @IsString()
  note?: string | null;
}

export class RefundDto extends IntersectionType(OrderIdDto, AmountDto) {}

export class ListOrdersDto {
  @ApiPropertyOptional({ enum: OrderStatus })
  @IsOptional()
  @IsEnum(OrderStatus)
  status?: OrderStatus;
}
