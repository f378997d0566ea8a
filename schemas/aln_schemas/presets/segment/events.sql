select _file, person, alias, item, time, value, quantity, order,
    -- A reloaded confirmation page sends the same order in a new message.
    coalesce(if(action = 'buy', order, null), message) as id,
    if(item is not null or (action in ('return', 'cancel') and order is not null), action, null) as action
from (
    select _file,
        `userId` as person,
        if(`type` = 'alias', `previousId`, `anonymousId`) as alias,
        if(
            lower(`event`) = 'order cancelled',
            null,
            coalesce(
                `properties.products[].product_id`, `properties.products[].sku`, `properties.product_id`, `properties.sku`
            )
        ) as item,
        `timestamp` as time,
        coalesce(`properties.products[].price`, `properties.price`) as value,
        coalesce(`properties.products[].quantity`, `properties.quantity`) as quantity,
        nullif(`properties.order_id`, '') as order,
        `messageId` as message,
        case lower(`event`)
            when 'product viewed' then 'click'
            when 'product clicked' then 'click'
            when 'product added to wishlist' then 'favorite'
            when 'product added' then 'cart'
            when 'order completed' then 'buy'
            when 'order refunded' then 'return'
            when 'order cancelled' then 'cancel'
        end as action
    from raw
)
