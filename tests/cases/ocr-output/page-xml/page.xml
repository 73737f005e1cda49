<?xml version="1.0" encoding="UTF-8"?>
<pc:PcGts xmlns:pc="http://schema.primaresearch.org/PAGE/gts/pagecontent/2019-07-15">
  <pc:Metadata>
    <pc:Creator>typed for the tests</pc:Creator>
    <pc:Created>2026-01-01T00:00:00</pc:Created>
    <pc:LastChange>2026-01-01T00:00:00</pc:LastChange>
  </pc:Metadata>
  <pc:Page imageFilename="page.png" imageWidth="520" imageHeight="200">
    <pc:ReadingOrder>
      <pc:OrderedGroup id="order"><pc:RegionRefIndexed index="0" regionRef="r1"/></pc:OrderedGroup>
    </pc:ReadingOrder>
    <!-- the only block -->
    <pc:TextRegion id="r1" type="paragraph">
      <pc:Coords points="30,30 321,30 363,85 363,110 222,163 30,163"/>
      <pc:TextLine id="l1" custom="readingOrder {index:0;}">
        <pc:Coords points="32,30 321,30 321,50 32,50"/>
        <pc:Baseline points="32,50 321,50"/>
        <pc:Word id="w1">
          <pc:Coords points="32,30 122,30 122,50 32,50"/>
          <pc:TextEquiv conf="0.962"><pc:Unicode>Invoice</pc:Unicode></pc:TextEquiv>
        </pc:Word>
        <pc:Word id="w2">
          <pc:Coords points="133,30 233,30 233,50 133,50"/>
          <pc:TextEquiv conf="0.965"><pc:Unicode>number</pc:Unicode></pc:TextEquiv>
        </pc:Word>
        <pc:Word id="w3">
          <pc:Coords points="243,31 321,31 321,50 243,50"/>
          <pc:TextEquiv conf="0.965"><pc:Unicode>20417</pc:Unicode></pc:TextEquiv>
        </pc:Word>
        <pc:TextEquiv><pc:Unicode>Invoice number 20417</pc:Unicode></pc:TextEquiv>
      </pc:TextLine>
      <pc:TextLine id="l2" custom="readingOrder {index:1;}">
        <pc:Coords points="32,85 363,85 363,110 32,110"/>
        <pc:Baseline points="32,105 363,105"/>
        <pc:Word id="w4">
          <pc:Coords points="32,85 137,85 137,110 32,110"/>
          <pc:TextEquiv conf="0.961"><pc:Unicode>Delivery</pc:Unicode></pc:TextEquiv>
        </pc:Word>
        <pc:Word id="w5">
          <pc:Coords points="147,91 176,91 176,105 147,105"/>
          <pc:TextEquiv conf="0.96"><pc:Unicode>on</pc:Unicode></pc:TextEquiv>
        </pc:Word>
        <pc:Word id="w6">
          <pc:Coords points="189,85 296,85 296,110 189,110"/>
          <pc:TextEquiv conf="0.96"><pc:Unicode>Monday,</pc:Unicode></pc:TextEquiv>
        </pc:Word>
        <pc:Word id="w7">
          <pc:Coords points="308,86 363,86 363,105 308,105"/>
          <pc:TextEquiv conf="0.964"><pc:Unicode>9:30</pc:Unicode></pc:TextEquiv>
        </pc:Word>
        <pc:TextEquiv><pc:Unicode>Delivery on Monday, 9:30</pc:Unicode></pc:TextEquiv>
      </pc:TextLine>
      <pc:TextLine id="l3" custom="readingOrder {index:2;}">
        <pc:Coords points="30,140 222,140 222,163 30,163"/>
        <pc:Baseline points="30,160 222,160"/>
        <pc:Word id="w8">
          <pc:Coords points="30,140 97,140 97,160 30,160"/>
          <pc:TextEquiv conf="0.964"><pc:Unicode>Total:</pc:Unicode></pc:TextEquiv>
        </pc:Word>
        <pc:Word id="w9">
          <pc:Coords points="111,141 222,141 222,163 111,163"/>
          <pc:TextEquiv conf="0.968"><pc:Unicode>1,250.00</pc:Unicode></pc:TextEquiv>
        </pc:Word>
        <pc:TextEquiv><pc:Unicode>Total: 1,250.00</pc:Unicode></pc:TextEquiv>
      </pc:TextLine>
      <pc:TextEquiv><pc:Unicode>Invoice number 20417
Delivery on Monday, 9:30
Total: 1,250.00</pc:Unicode></pc:TextEquiv>
    </pc:TextRegion>
    <pc:SeparatorRegion id="s1"><pc:Coords points="30,180 490,180 490,182 30,182"/></pc:SeparatorRegion>
  </pc:Page>
</pc:PcGts>
