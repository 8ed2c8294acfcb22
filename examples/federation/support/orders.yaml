openapi: 3.1.0
info: { title: Orders, version: 1.0.0 }
paths:
  /orders:
    get:
      operationId: listOrders
      summary: Lists the orders that have been delivered.
      responses:
        200: { description: The orders. }
  /orders/{id}:
    get:
      operationId: getOrder
      summary: Reads one order.
      parameters:
        - { name: id, in: path, required: true, schema: { type: string } }
      responses:
        200: { description: The order. }
        404: { description: There is no such order. }
