select _file, person, alias, item, time, value, quantity, order,
    -- There is no event id. A reloaded confirmation page repeats its transaction.
    if(action = 'buy', order, null) as id,
    if(item is not null or (action = 'return' and order is not null), action, null) as action
from (
    select _file,
        nullif(`user_id`, '(not set)') as person,
        nullif(`user_pseudo_id`, '(not set)') as alias,
        coalesce(nullif(nullif(`items[].item_id`, '(not set)'), ''), nullif(`items[].item_name`, '(not set)')) as item,
        `event_timestamp` as time,
        `items[].price` as value,
        `items[].quantity` as quantity,
        nullif(nullif(`ecommerce.transaction_id`, '(not set)'), '') as order,
        case `event_name`
            when 'view_item' then 'click'
            when 'add_to_wishlist' then 'favorite'
            when 'add_to_cart' then 'cart'
            when 'purchase' then 'buy'
            when 'refund' then 'return'
        end as action
    from raw
)
