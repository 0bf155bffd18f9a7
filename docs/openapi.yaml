openapi: 3.0.3
info:
  title: paidonce
  version: "1"
  description: >-
    Amounts are integers in the currency's minor unit, and times are Unix seconds. What is not known is null.
    An unknown, repeated or empty parameter is an error. Answers may gain fields.
    The body of a callback is the schema Message. integrating.md is the guide.
servers:
  - url: http://localhost:3000
security:
  - apiKey: []
paths:
  /api/status:
    get:
      operationId: getStatus
      summary: The shop in figures
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}
        default: {$ref: "#/components/responses/Error"}
  /api/events:
    get:
      operationId: listEvents
      summary: "Events from Stripe, newest first"
      parameters:
        - {name: state, in: query, schema: {type: string, enum: [pending, done, ignored, dead]}}
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/starting_after"
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/EventList"}}}
        default: {$ref: "#/components/responses/Error"}
  /api/events/{id}:
    get:
      operationId: getEvent
      summary: What became of an event
      parameters:
        - $ref: "#/components/parameters/id"
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/Event"}}}
        default: {$ref: "#/components/responses/Error"}
  /api/orders:
    get:
      operationId: listOrders
      summary: "Orders that match every filter, newest first"
      parameters:
        - {name: id, in: query, schema: {type: string}}
        - {name: status, in: query, schema: {$ref: "#/components/schemas/OrderStatus"}}
        - {name: reference, in: query, schema: {type: string}}
        - {name: payment_intent, in: query, schema: {type: string}}
        - {name: checkout_session, in: query, schema: {type: string}}
        - {name: invoice, in: query, schema: {type: string}}
        - {name: subscription, in: query, schema: {type: string}}
        - $ref: "#/components/parameters/customer"
        - $ref: "#/components/parameters/email"
        - $ref: "#/components/parameters/client_reference_id"
        - $ref: "#/components/parameters/wait"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/starting_after"
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/OrderList"}}}
        default: {$ref: "#/components/responses/Error"}
  /api/orders/{id}:
    get:
      operationId: getOrder
      summary: "An order, by its ID or by that of any of its Stripe objects"
      parameters:
        - $ref: "#/components/parameters/id"
        - $ref: "#/components/parameters/wait"
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/Order"}}}
        default: {$ref: "#/components/responses/Error"}
  /api/subscriptions:
    get:
      operationId: listSubscriptions
      summary: "Subscriptions that match every filter, newest first"
      parameters:
        - {name: status, in: query, schema: {type: string, enum: [incomplete, incomplete_expired, trialing, active, past_due, unpaid, paused, canceled]}}
        - $ref: "#/components/parameters/customer"
        - $ref: "#/components/parameters/email"
        - $ref: "#/components/parameters/client_reference_id"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/starting_after"
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/SubscriptionList"}}}
        default: {$ref: "#/components/responses/Error"}
  /api/subscriptions/{id}:
    get:
      operationId: getSubscription
      summary: A subscription
      parameters:
        - $ref: "#/components/parameters/id"
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/Subscription"}}}
        default: {$ref: "#/components/responses/Error"}
  /api/unmatched_payments:
    get:
      operationId: listUnmatchedPayments
      summary: "Money that came in with no order, newest first"
      parameters:
        - $ref: "#/components/parameters/email"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/starting_after"
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/UnmatchedPaymentList"}}}
        default: {$ref: "#/components/responses/Error"}
  /api/entries:
    get:
      operationId: listEntries
      summary: "Each movement of money, newest first"
      parameters:
        - {name: order, in: query, schema: {type: string}, description: "An order's ID, or that of any of its Stripe objects"}
        - {name: from, in: query, schema: {type: string}, description: "The first day in the server's time zone, such as 2026-01-01, or the first Unix second"}
        - {name: to, in: query, schema: {type: string}, description: "The last day, or the last Unix second"}
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/starting_after"
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/EntryList"}}}
        default: {$ref: "#/components/responses/Error"}
  /api/messages:
    get:
      operationId: listMessages
      summary: "Messages, oldest first"
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/starting_after"
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/MessageList"}}}
        default: {$ref: "#/components/responses/Error"}
  /api/access:
    get:
      operationId: getAccess
      summary: What a buyer may use
      description: "Needs at least one of customer, email and client_reference_id. All that are given must match."
      parameters:
        - $ref: "#/components/parameters/customer"
        - $ref: "#/components/parameters/email"
        - $ref: "#/components/parameters/client_reference_id"
        - {name: plan, in: query, schema: {type: string}, description: "A price's lookup key or ID"}
        - {name: product, in: query, schema: {type: string}, description: "A product's ID"}
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/Access"}}}
        default: {$ref: "#/components/responses/Error"}
  /api/balances:
    get:
      operationId: listBalances
      summary: "A buyer's credits in each unit. Give at least one parameter."
      parameters:
        - {name: customer, in: query, schema: {type: string}}
        - {name: email, in: query, schema: {type: string}}
        - {name: client_reference_id, in: query, schema: {type: string}}
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/BalanceList"}}}
        default: {$ref: "#/components/responses/Error"}
  /api/spends:
    post:
      operationId: createSpend
      summary: "The reference's spend, made if it has none. 402 insufficient_balance spends nothing."
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/SpendRequest"}}}
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/Spend"}}}
        default: {$ref: "#/components/responses/Error"}
  /api/spends/{id}/reverse:
    post:
      operationId: reverseSpend
      summary: "Gives a spend back, once"
      parameters:
        - {name: id, in: path, required: true, schema: {type: string}}
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/Spend"}}}
        default: {$ref: "#/components/responses/Error"}
  /api/checkout_sessions:
    post:
      operationId: createCheckoutSession
      summary: "The reference's Checkout Session, created if it has none or its last has expired"
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/CheckoutSessionRequest"}}}
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/CheckoutSession"}}}
        default: {$ref: "#/components/responses/Error"}
  /api/payment_intents:
    post:
      operationId: createPaymentIntent
      summary: "The reference's PaymentIntent, created if it has none"
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/PaymentIntentRequest"}}}
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/PaymentIntent"}}}
        default: {$ref: "#/components/responses/Error"}
  /api/captures:
    post:
      operationId: createCapture
      summary: "Captures an authorised payment, unless the reference has done so"
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/CaptureRequest"}}}
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/Capture"}}}
        default: {$ref: "#/components/responses/Error"}
  /api/portal_sessions:
    post:
      operationId: createPortalSession
      summary: "A short-lived link to Stripe's customer portal"
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/PortalSessionRequest"}}}
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/PortalSession"}}}
        default: {$ref: "#/components/responses/Error"}
  /api/refunds:
    post:
      operationId: createRefund
      summary: "The reference's refund, created if it has none"
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/RefundRequest"}}}
      responses:
        "200":
          description: OK
          content: {application/json: {schema: {$ref: "#/components/schemas/Refund"}}}
        default: {$ref: "#/components/responses/Error"}
  /licenses/activate:
    post:
      operationId: activateLicense
      summary: "Gives a device a seat, unless it has one"
      security: []
      requestBody: {$ref: "#/components/requestBodies/LicenseRequest"}
      responses:
        "200":
          description: A yes or a no
          content: {application/json: {schema: {$ref: "#/components/schemas/LicenseAnswer"}}}
        default: {$ref: "#/components/responses/Error"}
  /licenses/validate:
    post:
      operationId: validateLicense
      summary: "Whether a device, or a key alone, may be used now"
      security: []
      requestBody: {$ref: "#/components/requestBodies/LicenseRequest"}
      responses:
        "200":
          description: A yes or a no
          content: {application/json: {schema: {$ref: "#/components/schemas/LicenseAnswer"}}}
        default: {$ref: "#/components/responses/Error"}
  /licenses/deactivate:
    post:
      operationId: deactivateLicense
      summary: "Frees a device's seat, if it has one"
      security: []
      requestBody: {$ref: "#/components/requestBodies/LicenseRequest"}
      responses:
        "200":
          description: A yes or a no
          content: {application/json: {schema: {$ref: "#/components/schemas/LicenseAnswer"}}}
        default: {$ref: "#/components/responses/Error"}
components:
  securitySchemes:
    apiKey: {type: http, scheme: bearer, description: The value of PAIDONCE_API_KEY}
  parameters:
    id: {name: id, in: path, required: true, schema: {type: string}}
    limit: {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 100, default: 100}}
    starting_after: {name: starting_after, in: query, schema: {type: string}, description: The id of the last row of the page before}
    customer: {name: customer, in: query, schema: {type: string}}
    email: {name: email, in: query, schema: {type: string}, description: In any letter case}
    client_reference_id: {name: client_reference_id, in: query, schema: {type: string}}
    wait:
      name: wait
      in: query
      schema: {type: string, example: 5s}
      description: Holds the answer until a match has been paid, for at most this long (up to 60s). A bare number is seconds.
  responses:
    Error:
      description: integrating.md says what to do about each code
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
  requestBodies:
    LicenseRequest:
      required: true
      content:
        application/json: {schema: {$ref: "#/components/schemas/LicenseRequest"}}
        application/x-www-form-urlencoded: {schema: {$ref: "#/components/schemas/LicenseRequest"}}
  schemas:
    Error:
      type: object
      required: [error]
      properties:
        error:
          type: object
          required: [code, message]
          properties:
            code:
              type: string
              enum: [unauthorized, api_closed, not_found, method_not_allowed, unknown_parameter, invalid_parameter, invalid_json, too_large,
                reference_conflict, already_paid, insufficient_balance, stripe_refused, outcome_unknown, stripe_unavailable, no_stripe_key, no_customer, internal]
            message: {type: string}
    Metadata: {type: object, additionalProperties: {type: string}}
    OrderStatus: {type: string, enum: [pending, paid, failed, canceled, refunded, disputed, charged_back, duplicate]}
    Status:
      type: object
      required: [events, orders, jobs_pending, jobs_dead, unmatched_payments, last_event, mode, installed, duplicates, caught_up, recovered]
      properties:
        events: {type: integer, format: int64}
        orders: {type: integer, format: int64}
        jobs_pending: {type: integer, format: int64, description: "Waiting, running or to be retried"}
        jobs_dead: {type: integer, format: int64}
        unmatched_payments: {type: integer, format: int64}
        last_event: {type: integer, format: int64, nullable: true, description: When the latest event was received}
        mode: {type: string, enum: [live, test, ""], description: Empty until a key or an event fixes it}
        installed: {type: integer, format: int64, nullable: true, description: When a server first ran}
        duplicates: {type: integer, format: int64, description: Deliveries of events seen before}
        caught_up: {type: integer, format: int64, nullable: true, description: When the last complete catch-up began}
        recovered: {type: integer, format: int64, description: Events that catch-up found first}
    Event:
      type: object
      required: [id, type, state, deliveries, outcome, last_error, object_id, source, created, received]
      properties:
        id: {type: string}
        type: {type: string}
        state: {type: string, enum: [pending, done, ignored, dead]}
        deliveries: {type: integer, format: int64, description: By webhook; 0 if only catch-up found it}
        outcome: {type: string, nullable: true, description: In plain words}
        last_error: {type: string, nullable: true, description: While its work is failing or dead}
        object_id: {type: string, nullable: true}
        source: {type: string, enum: [webhook, catchup]}
        created: {type: integer, format: int64, nullable: true}
        received: {type: integer, format: int64}
    Order:
      type: object
      description: >-
        One purchase. amount = amount_subtotal - amount_discount + amount_shipping + amount_tax - amount_tax_included
        - amount_credited - amount_from_balance - amount_uncaptured. The first four are null if Stripe did not say, and
        the last four are left out when they are zero.
      required: [id, status, amount, currency, amount_refunded, fulfilled, duplicate_of, email, name, reference, client_reference_id, customer, payment_intent, checkout_session, invoice, subscription, url, items, shipping, metadata, refunds, disputes, benefits, paid_at, amount_subtotal, amount_discount, amount_shipping, amount_tax, presentment, custom_fields, billing, phone, tax_ids, description, shipping_rate, payment_link, invoice_number, livemode, created]
      properties:
        id: {type: string}
        status: {$ref: "#/components/schemas/OrderStatus"}
        amount: {type: integer, format: int64}
        currency: {type: string}
        amount_refunded: {type: integer, format: int64}
        fulfilled: {type: boolean, description: "The app was told: it has had order.paid. It does not mean shipped."}
        url: {type: string, nullable: true, description: "The buyer's page, which anyone who has this address can open. Null while the pages are off, in live mode without a public URL, and after an erasure."}
        duplicate_of: {type: string, nullable: true, description: The order that was paid first under the same reference}
        email: {type: string, nullable: true}
        name: {type: string, nullable: true}
        reference: {type: string, nullable: true, description: metadata.order_id of its session or PaymentIntent}
        client_reference_id: {type: string, nullable: true, description: "Buyers can set it, so it proves nothing"}
        customer: {type: string, nullable: true}
        payment_intent: {type: string, nullable: true}
        checkout_session: {type: string, nullable: true}
        invoice: {type: string, nullable: true}
        subscription: {type: string, nullable: true}
        items: {type: array, items: {$ref: "#/components/schemas/Item"}, description: "Empty for a direct PaymentIntent, and for a session without a Stripe key"}
        shipping: {$ref: "#/components/schemas/Shipping"}
        shipment:
          type: object
          description: Left out unless the owner has marked the order as shipped
          required: [shipped_at, tracking_url]
          properties:
            shipped_at: {type: integer, format: int64}
            tracking_url: {type: string, nullable: true, description: An http or https link}
        corrected_email: {type: string, description: "Where the order's mails go, if the owner gave another address than email"}
        metadata: {$ref: "#/components/schemas/Metadata"}
        refunds: {type: array, items: {$ref: "#/components/schemas/OrderRefund"}, description: A message lists only the latest 20}
        disputes: {type: array, items: {$ref: "#/components/schemas/Dispute"}}
        benefits: {$ref: "#/components/schemas/Benefits"}
        billing_reason: {type: string, description: Of its invoice}
        period_end: {type: integer, format: int64, description: The end of what its invoice pays for}
        proration: {type: boolean, description: Its invoice only adjusts a period already billed}
        paid_at: {type: integer, format: int64, nullable: true, description: When the payment that completed it was made}
        amount_subtotal: {type: integer, format: int64, nullable: true, description: "The listed prices, before any discount"}
        amount_discount: {type: integer, format: int64, nullable: true}
        amount_shipping: {type: integer, format: int64, nullable: true}
        amount_tax: {type: integer, format: int64, nullable: true, description: "All of the tax, included in the prices or not"}
        amount_tax_included: {type: integer, format: int64, description: The part of the tax that the prices include}
        amount_credited: {type: integer, format: int64, description: What credit notes took off before the payment}
        amount_from_balance: {type: integer, format: int64, description: "What the customer's balance paid; negative if the invoice collected a debt or left a credit"}
        amount_uncaptured: {type: integer, format: int64, description: What was authorised and then not captured}
        more_items: {type: boolean, description: Set if items has only the first few lines of an invoice}
        presentment:
          type: object
          nullable: true
          description: The amount in the currency that the buyer saw
          required: [amount, currency]
          properties:
            amount: {type: integer, format: int64}
            currency: {type: string}
        trial:
          type: object
          description: The free trial that this order began
          required: [end, first_charge]
          properties:
            end: {type: integer, format: int64}
            first_charge: {type: integer, format: int64, nullable: true, description: "Before any tax or discount; null if the prices do not say"}
            interval:
              type: object
              required: [unit, count]
              properties:
                unit: {type: string}
                count: {type: integer, format: int64}
        custom_fields:
          type: array
          description: "The buyer's answers at Checkout, and the fields that the seller put on its invoice"
          items:
            type: object
            required: [key, label, value]
            properties:
              key: {type: string, nullable: true, description: Null on an invoice}
              label: {type: string, nullable: true}
              value: {type: string, nullable: true, description: Null if the buyer left it empty}
              choice: {type: string, description: The label of the dropdown's option}
        billing:
          type: object
          nullable: true
          required: [name, address]
          properties:
            name: {type: string, nullable: true}
            address: {$ref: "#/components/schemas/Address"}
        phone: {type: string, nullable: true}
        tax_ids:
          type: array
          items:
            type: object
            required: [type, value]
            properties:
              type: {type: string, nullable: true, description: Such as eu_vat}
              value: {type: string, nullable: true}
        description: {type: string, nullable: true, description: Of its invoice or PaymentIntent}
        shipping_rate: {type: string, nullable: true}
        payment_link: {type: string, nullable: true}
        invoice_number: {type: string, nullable: true}
        livemode: {type: boolean}
        created: {type: integer, format: int64}
    Benefits:
      type: object
      description: >-
        What an order gives from order.paid on. A benefit that has ended stays in its list. A subscription's licence and
        files are on the subscription and on its first order, and each of its orders has that period's credits.
      required: [credits, licenses, files]
      properties:
        credits: {type: array, items: {$ref: "#/components/schemas/Credit"}}
        licenses: {type: array, items: {$ref: "#/components/schemas/License"}}
        files: {type: array, items: {$ref: "#/components/schemas/File"}}
    BenefitStatus:
      type: string
      enum: [active, frozen, ended]
      description: It is frozen until a chargeback is decided
    Credit:
      type: object
      required: [unit, amount, amount_granted, expires_at, price, status, reason]
      properties:
        unit: {type: string}
        amount: {type: number, format: double, description: "After refunds, whether or not it has been spent"}
        amount_granted: {type: number, format: double}
        expires_at: {type: integer, format: int64, nullable: true}
        price: {type: string, nullable: true, description: Null if it was declared for the whole order}
        status: {$ref: "#/components/schemas/BenefitStatus"}
        reason: {$ref: "#/components/schemas/Denial"}
    License:
      type: object
      required: [id, key, devices, products, plans, status, reason]
      properties:
        id: {type: string, description: It stays the same when the key is replaced}
        key: {type: string}
        devices: {type: integer, format: int64, nullable: true, description: Null if unlimited}
        products: {type: array, items: {type: string}}
        plans: {type: array, items: {type: string}, description: The lookup keys and IDs of its prices}
        status: {$ref: "#/components/schemas/BenefitStatus"}
        reason: {$ref: "#/components/schemas/Denial"}
    File:
      type: object
      required: [name, url, status, reason]
      properties:
        name: {type: string}
        url: {type: string, nullable: true, description: "Of a link. A file that was uploaded is downloaded from the buyer's page."}
        status: {$ref: "#/components/schemas/BenefitStatus"}
        reason: {$ref: "#/components/schemas/Denial"}
    Item:
      type: object
      required: [description, price, plan, product, quantity, amount]
      properties:
        description: {type: string, nullable: true}
        price: {type: string, nullable: true}
        plan: {type: string, nullable: true, description: "The price's lookup key, else its ID"}
        product: {type: string, nullable: true}
        quantity: {type: integer, format: int64}
        amount: {type: integer, format: int64, description: Of the whole line}
        amount_unknown: {type: boolean, description: Set if the price does not say what the item costs}
        breakdown:
          type: object
          description: "How the line's total came about: subtotal - discount + tax - tax_included. Amounts of zero are left out."
          required: [subtotal, total]
          properties:
            subtotal: {type: integer, format: int64}
            discount: {type: integer, format: int64}
            tax: {type: integer, format: int64}
            tax_included: {type: integer, format: int64, description: The part of the tax that the listed price includes}
            total: {type: integer, format: int64}
        billed: {type: string, enum: [one_time, recurring]}
        interval:
          type: object
          required: [unit, count]
          properties:
            unit: {type: string, description: "day, week, month or year"}
            count: {type: integer, format: int64}
        period_start: {type: integer, format: int64, description: Of an invoice's line}
        period_end: {type: integer, format: int64, description: Of an invoice's line}
        proration: {type: boolean}
    Shipping:
      type: object
      nullable: true
      required: [name, phone, address]
      properties:
        name: {type: string, nullable: true}
        phone: {type: string, nullable: true}
        address: {$ref: "#/components/schemas/Address"}
    Address:
      type: object
      required: [line1, line2, city, state, postal_code, country]
      properties:
        line1: {type: string, nullable: true}
        line2: {type: string, nullable: true}
        city: {type: string, nullable: true}
        state: {type: string, nullable: true}
        postal_code: {type: string, nullable: true}
        country: {type: string, nullable: true}
    OrderRefund:
      type: object
      required: [id, status, amount, currency, created]
      properties:
        id: {type: string}
        status: {type: string}
        amount: {type: integer, format: int64}
        currency: {type: string}
        created: {type: integer, format: int64}
    Dispute:
      type: object
      description: A chargeback or an inquiry
      required: [id, status, amount, currency, reason, evidence_due_by, created]
      properties:
        id: {type: string}
        status: {type: string}
        amount: {type: integer, format: int64}
        currency: {type: string}
        reason: {type: string, nullable: true}
        evidence_due_by: {type: integer, format: int64, nullable: true}
        created: {type: integer, format: int64}
    Subscription:
      type: object
      required: [id, status, access, access_until, no_access_reason, customer, email, name, client_reference_id, plan, quantity, interval, interval_count, items, currency, discount, current_period_start, current_period_end, trial_end, pause_collection, cancel_at, ended_at, past_due_since, benefits, metadata, livemode, created]
      properties:
        id: {type: string}
        status: {type: string, description: "Stripe's"}
        access: {type: boolean, description: "It may be used, by the same rule as /api/access"}
        access_until: {type: integer, format: int64, nullable: true, description: When a cancellation or the end of grace will take access away}
        no_access_reason: {$ref: "#/components/schemas/Denial"}
        customer: {type: string, nullable: true}
        email: {type: string, nullable: true, description: "The newest known, from its customer or any of its invoices"}
        name: {type: string, nullable: true, description: The newest known}
        client_reference_id: {type: string, nullable: true, description: "Of the checkout that began it, else metadata.client_reference_id"}
        plan: {type: string, nullable: true, description: Of the first item}
        quantity: {type: integer, format: int64, description: Of the first item}
        interval: {type: string, nullable: true, description: "Of the first item: day, week, month or year"}
        interval_count: {type: integer, format: int64, nullable: true, description: How many intervals a period lasts}
        items: {type: array, items: {$ref: "#/components/schemas/SubscriptionItem"}}
        benefits: {$ref: "#/components/schemas/Benefits"}
        currency: {type: string}
        discount:
          type: object
          nullable: true
          description: Null if it has none. Its fields are null if Stripe named only the discount's ID, or there are several.
          required: [amount_off, percent_off, duration, end]
          properties:
            amount_off: {type: integer, format: int64, nullable: true}
            percent_off: {type: number, nullable: true}
            duration: {type: string, nullable: true, description: "once, repeating or forever"}
            end: {type: integer, format: int64, nullable: true}
        trial_end: {type: integer, format: int64, nullable: true}
        pause_collection:
          type: object
          nullable: true
          required: [behavior, resumes_at]
          properties:
            behavior: {type: string, description: "keep_as_draft, mark_uncollectible or void"}
            resumes_at: {type: integer, format: int64, nullable: true}
        current_period_start: {type: integer, format: int64, nullable: true}
        current_period_end: {type: integer, format: int64, nullable: true}
        cancel_at: {type: integer, format: int64, nullable: true}
        ended_at: {type: integer, format: int64, nullable: true}
        past_due_since: {type: integer, format: int64, nullable: true}
        metadata: {$ref: "#/components/schemas/Metadata"}
        livemode: {type: boolean}
        created: {type: integer, format: int64}
    SubscriptionItem:
      type: object
      required: [name, description, price, plan, product, quantity, amount]
      properties:
        name: {type: string, nullable: true, description: "The product's name, else the description"}
        description: {type: string, nullable: true, description: "The price's nickname, else the product's name"}
        price: {type: string, nullable: true}
        plan: {type: string, nullable: true, description: "The lookup key that the price was first seen with, else its ID"}
        product: {type: string, nullable: true}
        quantity: {type: integer, format: int64}
        amount: {type: integer, format: int64, nullable: true, description: "Of the whole line, before discounts and tax. Null if the price does not say, as with tiers or metered use."}
    Denial:
      type: string
      nullable: true
      description: "Why there is no access, or null if there is: no_purchase, other_plan, collection_paused, invoice_canceled, or the status of a subscription or order"
    UnmatchedPayment:
      type: object
      required: [id, reason, amount, currency, amount_refunded, payment_intent, invoice, customer, email, name, livemode, created]
      properties:
        id: {type: string, description: "Of the PaymentIntent, invoice or charge"}
        reason: {type: string}
        amount: {type: integer, format: int64}
        currency: {type: string}
        amount_refunded: {type: integer, format: int64}
        payment_intent: {type: string, nullable: true}
        invoice: {type: string, nullable: true}
        customer: {type: string, nullable: true}
        email: {type: string, nullable: true}
        name: {type: string, nullable: true}
        livemode: {type: boolean}
        created: {type: integer, format: int64}
    Entry:
      type: object
      description: One movement of money
      required: [id, kind, order, amount, currency, amount_tax, at, source, outside_stripe]
      properties:
        id: {type: string}
        kind: {type: string, enum: [sale, refund, refund_failed, dispute, dispute_won, fee]}
        order: {type: string, nullable: true, description: Null while the payment has no order}
        amount: {type: integer, format: int64, description: Negative if the money left the shop}
        currency: {type: string, description: "Of a fee, the currency that the shop is paid out in"}
        amount_tax: {type: integer, format: int64, description: "The tax that came or went with it, with the same sign"}
        at: {type: integer, format: int64, description: When the money moved}
        source: {type: string, description: The Stripe object that tells of it}
        outside_stripe: {type: boolean, description: "Stripe's balance did not change: an invoice was paid by other means, or a credit note was settled without a refund"}
    Message:
      type: object
      description: "Also the body of a callback, whose webhook-id is its id"
      required: [id, type, timestamp, livemode, data]
      properties:
        id: {type: string}
        type: {type: string, enum: [order.paid, order.updated, order.payment_failed, order.refunded, order.refund_failed, order.disputed, order.dispute_closed, order.shipped, order.unshipped, subscription.changed, balance.depleted]}
        timestamp: {type: string, format: date-time}
        livemode: {type: boolean}
        data: {$ref: "#/components/schemas/MessageData"}
    MessageData:
      description: The order, subscription or balance as it was when the message was recorded. A callback that goes out of turn carries the present state.
      oneOf: [{$ref: "#/components/schemas/Order"}, {$ref: "#/components/schemas/Subscription"}, {$ref: "#/components/schemas/Depletion"}]
    EventList:
      type: object
      required: [data, has_more]
      properties:
        data: {type: array, items: {$ref: "#/components/schemas/Event"}}
        has_more: {type: boolean}
    OrderList:
      type: object
      required: [data, has_more]
      properties:
        data: {type: array, items: {$ref: "#/components/schemas/Order"}}
        has_more: {type: boolean}
    SubscriptionList:
      type: object
      required: [data, has_more]
      properties:
        data: {type: array, items: {$ref: "#/components/schemas/Subscription"}}
        has_more: {type: boolean}
    UnmatchedPaymentList:
      type: object
      required: [data, has_more]
      properties:
        data: {type: array, items: {$ref: "#/components/schemas/UnmatchedPayment"}}
        has_more: {type: boolean}
    EntryList:
      type: object
      required: [data, has_more]
      properties:
        data: {type: array, items: {$ref: "#/components/schemas/Entry"}}
        has_more: {type: boolean}
    MessageList:
      type: object
      required: [data, has_more]
      properties:
        data: {type: array, items: {$ref: "#/components/schemas/Message"}}
        has_more: {type: boolean}
    Access:
      type: object
      required: [active, reason, grants, has_more]
      properties:
        active: {type: boolean, description: There is at least one grant}
        reason: {$ref: "#/components/schemas/Denial"}
        grants: {type: array, items: {$ref: "#/components/schemas/Grant"}, description: "At most 100: of subscriptions and then of orders, each newest first"}
        has_more: {type: boolean, description: Narrow the question by plan or product to see the rest}
    Grant:
      type: object
      description: One item of a subscription or one item that an order bought once
      required: [subscription, order, status, plan, price, product, quantity, expires_at]
      properties:
        subscription: {type: string, nullable: true}
        order: {type: string, nullable: true}
        status: {type: string, enum: [trialing, active, past_due, paid, disputed], description: An order that is disputed grants while that is only an inquiry}
        plan: {type: string, nullable: true}
        price: {type: string, nullable: true}
        product: {type: string, nullable: true}
        quantity: {type: integer, format: int64}
        expires_at: {type: integer, format: int64, nullable: true, description: When a cancellation or the end of grace will take it away}
    BalanceList:
      type: object
      required: [data, has_more]
      properties:
        data: {type: array, items: {$ref: "#/components/schemas/Balance"}}
        has_more: {type: boolean, description: Always false}
    Balance:
      type: object
      required: [unit, balance, lots]
      properties:
        unit: {type: string}
        balance: {type: number, format: double, description: Negative only if credits were spent and then taken back}
        lots: {type: array, items: {$ref: "#/components/schemas/Lot"}, description: "Those with something left or owed, in the order in which they are spent"}
    Lot:
      type: object
      required: [order, unit, amount_granted, amount, remaining, frozen, expires_at, created]
      properties:
        order: {type: string, nullable: true, description: Null if the owner gave it}
        unit: {type: string}
        amount_granted: {type: number, format: double}
        amount: {type: number, format: double, description: After refunds}
        remaining: {type: number, format: double}
        frozen: {type: boolean, description: "A chargeback is open, so what remains is not in the balance"}
        expires_at: {type: integer, format: int64, nullable: true}
        created: {type: integer, format: int64}
    SpendRequest:
      type: object
      description: "Give at least one of customer, email and client_reference_id"
      required: [reference, amount]
      properties:
        customer: {type: string}
        email: {type: string}
        client_reference_id: {type: string}
        reference: {type: string, minLength: 1, maxLength: 200, description: "Your own name for this spend. The same one with another body gets 409."}
        unit: {type: string, description: "Default: credits"}
        amount: {type: number, format: double, description: "Above zero, with up to two decimals"}
        note: {type: string, maxLength: 500, description: Shown to the owner}
    Spend:
      type: object
      required: [id, reference, unit, amount, balance, created]
      properties:
        id: {type: string}
        reference: {type: string}
        unit: {type: string}
        amount: {type: number, format: double}
        balance: {type: number, format: double, description: "Just after the spend, or in the answer to a reversal just after that"}
        created: {type: integer, format: int64}
        reversed_at: {type: integer, format: int64, description: Only in the answer to a reversal}
    Depletion:
      type: object
      description: The data of balance.depleted
      required: [customer, email, client_reference_id, unit, balance, cause, spend, order, livemode]
      properties:
        customer: {type: string, nullable: true}
        email: {type: string, nullable: true}
        client_reference_id: {type: string, nullable: true}
        unit: {type: string}
        balance: {type: number, format: double}
        cause: {type: string, enum: [spend, expiry, frozen, taken_back]}
        spend: {type: string, nullable: true}
        order: {type: string, nullable: true, description: That the last credits came from}
        livemode: {type: boolean}
    RequestMetadata:
      type: object
      description: Keys have up to 40 characters and no square brackets. order_id, paidonce_request and paidonce_refund are taken.
      maxProperties: 48
      additionalProperties: {type: string, maxLength: 500}
    CheckoutSessionRequest:
      type: object
      additionalProperties: false
      required: [reference, items]
      properties:
        reference: {type: string, minLength: 1, maxLength: 200, description: "The shop's own name for the sale"}
        items: {type: array, items: {$ref: "#/components/schemas/ItemRequest"}, description: 1 to 100}
        success_url: {type: string, maxLength: 5000, description: "Required unless stripe.ui_mode embeds the session. Stripe fills in {CHECKOUT_SESSION_ID}."}
        cancel_url: {type: string, maxLength: 5000}
        mode: {type: string, enum: [payment, subscription], description: "Left out: subscription if a price recurs"}
        customer: {type: string, maxLength: 200}
        customer_email: {type: string, maxLength: 1000, description: Not together with customer}
        client_reference_id: {type: string, maxLength: 200}
        metadata: {$ref: "#/components/schemas/RequestMetadata"}
        shipping_countries: {type: array, items: {type: string}, description: Two-letter codes. Checkout then asks for an address.}
        trial_days: {type: integer, format: int64, minimum: 0, description: Subscription mode only}
        allow_promotion_codes: {type: boolean}
        capture_method: {type: string, enum: [automatic, automatic_async, manual], description: Payment mode only}
        stripe: {$ref: "#/components/schemas/StripeParameters"}
    StripeParameters:
      type: object
      additionalProperties: true
      description: Further parameters of Stripe's create call, in Stripe's own names. They cannot replace what paidonce sets.
      example: {automatic_tax: {enabled: true}, locale: de}
    ItemRequest:
      type: object
      description: Has one of price, plan and price_data
      additionalProperties: false
      properties:
        price: {type: string, maxLength: 200, description: "A price's ID"}
        plan: {type: string, maxLength: 200, description: "A price's lookup key"}
        price_data: {$ref: "#/components/schemas/PriceData"}
        quantity: {type: integer, format: int64, minimum: 1, default: 1, description: Left out for a metered price}
    PriceData:
      type: object
      description: A price that is not in the catalogue
      additionalProperties: false
      required: [name, unit_amount, currency]
      properties:
        name: {type: string, maxLength: 1000}
        unit_amount: {type: integer, format: int64, minimum: 0}
        currency: {type: string, minLength: 3, maxLength: 3}
        interval: {type: string, enum: [day, week, month, year], description: Makes it recur}
    CheckoutSession:
      type: object
      required: [id, status, url, client_secret, expires_at]
      properties:
        id: {type: string}
        status: {type: string, enum: [open, complete]}
        url: {type: string, nullable: true, description: Where to send the buyer; null once it is complete}
        client_secret: {type: string, nullable: true, description: "Of an embedded session while it is open, for Stripe.js"}
        expires_at: {type: integer, format: int64}
    PaymentIntentRequest:
      type: object
      additionalProperties: false
      required: [reference, amount, currency]
      properties:
        reference: {type: string, minLength: 1, maxLength: 200, description: "The shop's own name for the sale"}
        amount: {type: integer, format: int64, minimum: 1}
        currency: {type: string, minLength: 3, maxLength: 3}
        customer: {type: string, maxLength: 200}
        description: {type: string, maxLength: 1000}
        receipt_email: {type: string, maxLength: 1000, description: Stripe sends a receipt of its own to it}
        capture_method: {type: string, enum: [automatic, automatic_async, manual]}
        metadata: {$ref: "#/components/schemas/RequestMetadata"}
        stripe: {$ref: "#/components/schemas/StripeParameters"}
    PaymentIntent:
      type: object
      required: [id, status, client_secret]
      properties:
        id: {type: string}
        status: {type: string, description: "Stripe's"}
        client_secret: {type: string, description: For Stripe.js. Give it to the buyer only.}
    CaptureRequest:
      type: object
      additionalProperties: false
      required: [reference, payment_intent]
      properties:
        reference: {type: string, minLength: 1, maxLength: 200, description: "The shop's own name for this capture"}
        payment_intent: {type: string, maxLength: 200}
        amount: {type: integer, format: int64, minimum: 1, description: "Left out: all that was authorised"}
    Capture:
      type: object
      required: [id, status, amount, currency]
      properties:
        id: {type: string, description: "The PaymentIntent's"}
        status: {type: string, description: "The PaymentIntent's"}
        amount: {type: integer, format: int64, description: What was captured}
        currency: {type: string}
    PortalSessionRequest:
      type: object
      description: Has either customer or client_reference_id
      additionalProperties: false
      required: [return_url]
      properties:
        customer: {type: string, maxLength: 200}
        client_reference_id: {type: string, maxLength: 200}
        return_url: {type: string, maxLength: 5000}
    PortalSession:
      type: object
      required: [id, url, customer]
      properties:
        id: {type: string}
        url: {type: string, description: Where to send the customer. It expires within minutes.}
        customer: {type: string}
    RefundRequest:
      type: object
      additionalProperties: false
      required: [reference, payment_intent]
      properties:
        reference: {type: string, minLength: 1, maxLength: 200, description: "The shop's own name for this refund"}
        payment_intent: {type: string, maxLength: 200}
        amount: {type: integer, format: int64, minimum: 1, description: "Left out: all that remains"}
        reason: {type: string, enum: [duplicate, fraudulent, requested_by_customer], description: "With fraudulent, Stripe blocks the card and the email"}
        metadata: {$ref: "#/components/schemas/RequestMetadata"}
    Refund:
      type: object
      required: [id, status, amount, currency]
      properties:
        id: {type: string}
        status: {type: string, description: "Stripe's"}
        amount: {type: integer, format: int64}
        currency: {type: string}
    LicenseRequest:
      type: object
      required: [key]
      properties:
        key: {type: string, description: "In any letter case, with any spaces or dashes"}
        device: {type: string, maxLength: 200, description: "Required, except to validate a key alone"}
        product: {type: string, description: "The ID of a product, price or Payment Link, or a price's lookup key"}
    LicenseAnswer:
      type: object
      required: [valid, reason, license]
      properties:
        valid: {type: boolean}
        reason: {type: string, nullable: true, example: no_seats, description: licenses.md lists the reasons}
        license:
          type: object
          nullable: true
          required: [devices, devices_used, products, plans, expires_at]
          properties:
            devices: {type: integer, nullable: true, description: Null if unlimited}
            devices_used: {type: integer}
            products: {type: array, items: {type: string}}
            plans: {type: array, items: {type: string}}
            expires_at: {type: integer, format: int64, nullable: true}
